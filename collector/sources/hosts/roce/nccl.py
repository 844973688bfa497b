"""NCCL's settings, from nccl.conf, a job's script or a listing of the environment."""

import re

from collector.sources.common.host_reading import HostReading

_SETTINGS = {
    "NCCL_IB_GID_INDEX": "nccl_gid_index",
    "NCCL_IB_TC": "nccl_traffic_class",
    "NCCL_IB_SL": "nccl_service_level",
    "NCCL_IB_HCA": "nccl_adapters",
}
_ASSIGNMENT = re.compile(r"""(?m)^[ \t]*+(?:export |declare -x )?(NCCL_\w{1,60})=["']?([^\s"'#;]*)""")


def read_nccl_settings(text: str, _command: str = "") -> HostReading | None:
    if not (assigned := dict(_ASSIGNMENT.findall(text))):
        return None
    # A shell's variable has no value that can be read here, and -1 leaves the choice to NCCL.
    known = {name: value for name, value in assigned.items() if name in _SETTINGS and not re.search(r"[$`]|^-1", value)}
    reading = HostReading(settings={("", _SETTINGS[name]): value for name, value in known.items()})
    if "$" not in assigned.get("NCCL_IB_TC", ""):
        reading.settings["", "nccl_config"] = "read"
    return reading
