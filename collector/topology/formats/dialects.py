"""Vendors' cabling sheets, each as the ways in which it differs from our own."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from collector.parsing.tables import column_key


class SheetDialect(NamedTuple):
    marks: tuple[str, ...] = ()  # headings that it has all of, each as often as it is here
    # Our names for a heading: one for each time that it occurs, from the left.
    headings: Mapping[str, tuple[str, ...]] = {}
    needs: str = "device, port, peer_device, peer_port"
    megabits_from: float = math.inf  # a speed with no unit is in Mb/s from this figure up
    words_ports: bool = False  # as in `Port 7`, or a host's `gpu01 mlx5_0`
    has_open_ends: bool = False  # a row with no far end is a port on the plan's boundary
    numbers_adapters: bool = False  # a host's port 1 is its first adapter; only the columns' order tells the ends apart


OURS = SheetDialect()
_START_TO_END = {
    "startdevice": ("device",),
    "fieldsstartdevice": ("device",),
    "startport": ("port",),
    "enddevice": ("peer_device",),
    "endport": ("peer_port",),
    "linktype": ("link_type",),
}
_NDT = _START_TO_END | {
    "startdevicelocation": ("rack",),
    "enddevicelocation": ("peer_rack",),
    "uheight": ("height", "peer_height"),
    "speed": ("speed_gbps",),
    "cablelength": ("length_m",),
}
_NDT_NEEDS, _P2P_NEEDS = "StartDevice, StartPort, EndDevice, EndPort", "Name, HCA/Port, Name, Port"
_P2P_INFINIBAND = {"rack": ("rack", "peer_rack"), "hcaport": ("port",), "port": ("peer_port",)}
_P2P_ETHERNET = {"atype": ("type",), "ztype": ("peer_type",), "protocol": ("link_type",)}
_DIALECTS = (
    # SONiC's links file
    SheetDialect(
        ("startport", "bandwidth"), _START_TO_END | {"bandwidth": ("speed_gbps",)}, _NDT_NEEDS, megabits_from=0
    ),
    # UFM's NDT
    *(
        SheetDialect((mark,), _NDT, _NDT_NEEDS, megabits_from=1000, words_ports=True, has_open_ends=True)
        for mark in ("startport", "endport")
    ),
    # NVIDIA's P2P sheets. Their manual heads the far end's rack unit `Name`.
    SheetDialect(
        ("hcaport", "name", "name", "name"),
        _P2P_INFINIBAND | {"u": ("height",), "name": ("device", "peer_height", "peer_device")},
        _P2P_NEEDS,
        numbers_adapters=True,
    ),
    SheetDialect(
        ("hcaport",),
        _P2P_INFINIBAND | {"u": ("height", "peer_height"), "name": ("device", "peer_device")},
        _P2P_NEEDS,
        numbers_adapters=True,
    ),
    SheetDialect(("anodename",), _P2P_ETHERNET, "A-Node Name, A-Port, Z-Node Name, Z-Port"),
    SheetDialect(("anode", "protocol"), _P2P_ETHERNET, "A-Node, A-Port, Z-Node, Z-Port"),
)


def dialect_of(titles: list[str]) -> SheetDialect:
    keys = Counter(map(column_key, titles))
    return next((each for each in _DIALECTS if Counter(each.marks) <= keys), OURS)


def names_in(dialect: SheetDialect, titles: list[str]) -> list[str | None]:
    """Our name for each column. A heading that occurs too often repeats its last, for the reader to refuse."""
    met, names = Counter[str](), list[str | None]()
    for key in map(column_key, titles):
        ours = dialect.headings.get(key, ())
        names.append(ours[min(met[key], len(ours) - 1)] if ours else None)
        met[key] += 1
    return names
