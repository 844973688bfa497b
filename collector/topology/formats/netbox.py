"""NetBox's cables as CSV: the columns of its bulk import, and those of its table export."""

import re
from collections.abc import Mapping

from collector.model.errors import InputError
from collector.parsing.tables import NOT_REPORTED, column_key

_TITLES = {
    "device": ("side_a_device", "Device A", "Side A"),
    "port": ("side_a_name", "Termination A"),
    "peer_device": ("side_b_device", "Device B", "Side B"),
    "peer_port": ("side_b_name", "Termination B"),
    "rack": ("Rack A",),
    "peer_rack": ("Rack B",),
    "length_m": ("length",),
    "length_unit": ("length_unit",),
    "end_type": ("side_a_type",),
    "peer_end_type": ("side_b_type",),
    "cable_type": ("type",),
}
NAMES = {column_key(title): name for name, titles in _TITLES.items() for title in titles}
END_KEYS = {key for key, name in NAMES.items() if name.endswith(("device", "port"))}
_METRES = {
    **dict.fromkeys(("km", "kilometers"), 1000),
    **dict.fromkeys(("m", "meters"), 1),
    **dict.fromkeys(("cm", "centimeters"), 0.01),
    **dict.fromkeys(("mi", "miles"), 1609.344),
    **dict.fromkeys(("ft", "feet"), 0.3048),
    **dict.fromkeys(("in", "inches"), 0.0254),
}
_UNIT = re.compile(r"[a-z]*\Z")


def joins_two_interfaces(row: Mapping[str, str]) -> bool:
    """NetBox also lists power and console cables, loose ends, and each leg of a path through patch panels."""
    types = {row[name].lower().removeprefix("dcim.") for name in ("end_type", "peer_end_type")}
    ends = [row[name] for name in ("device", "port", "peer_device", "peer_port")]
    has_one_port_at_each_end = all(ends) and "," not in row["port"] + row["peer_port"]
    return has_one_port_at_each_end and types <= {"interface", ""} and row["cable_type"].lower() != "power"


def length_and_metres_per_unit(row: Mapping[str, str]) -> tuple[str, float]:
    """The export writes `3 Meters`, or bare metres; the import has a column for the unit."""
    length = row["length_m"].lower()[:64]
    if length in NOT_REPORTED:
        return "", 1
    number = _UNIT.sub("", length)
    unit = length[len(number) :] or row["length_unit"].lower() or "m"
    if unit not in _METRES:
        raise InputError(f"length: {unit[:40]!r} is no unit of length")
    return number.strip(), _METRES[unit]
