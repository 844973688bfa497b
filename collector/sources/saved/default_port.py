"""The port through which infiniband-diags ask when they are told none: a host's first that is active, or else up."""

from collections.abc import Sequence

from collector.model.device_settings.subnet import ManagerState
from collector.sources.common.host_reading import DEFAULT_IB_PORT, HostReading
from collector.sources.common.readings import PortReading
from collector.topology.names import natural_order


def name_default_port(facts: Sequence[HostReading], readings: list[tuple[str, PortReading]]) -> None:
    """It stays a port of its own where the host's ports are not listed, or the likely one has another manager."""
    asking = [each for each in facts if any(port == DEFAULT_IB_PORT for port, _ in each.settings)]
    listed = [(port, each.values) for port, each in readings if each.values.get("infiniband")]
    listed = [(port, values) for port, values in listed if port != DEFAULT_IB_PORT]
    layers = {text for each in facts for (_, name), text in each.settings.items() if name == "link_layer"}
    if layers == {"ethernet"} and not listed:  # RoCE has no subnet manager, so none answers
        for each in asking:
            if each.settings.get((DEFAULT_IB_PORT, "sm_state")) == ManagerState.SILENT:
                each.settings = {}
    if not (asking and listed):
        return
    own, _ = min(listed, key=lambda each: (-each[1].get("subnet_active", -1), natural_order(each[0])))
    ours, its = (
        [lid for each in facts if (lid := each.settings.get((port, "sm_lid")))] for port in (DEFAULT_IB_PORT, own)
    )
    if ours and its and ours[0] != its[0]:
        return
    for each in asking:
        each.settings = {
            (own if port == DEFAULT_IB_PORT else port, name): text for (port, name), text in each.settings.items()
        }
    readings[:] = [(own if port == DEFAULT_IB_PORT else port, reading) for port, reading in readings]
