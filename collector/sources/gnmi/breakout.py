"""Which of a module's lanes belong to each port of a split cage, where a switch lists all of them under every port."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class Subport(NamedTuple):
    """0 is unknown."""

    host_lanes: int
    number: int  # counted from 1
    module_lanes: int  # how many the module's own memory gives this port


def owned_lanes(subports: Sequence[Subport], lanes: int) -> list[range]:
    """Counted from 0. `subports` are the ports of one cage, in order; its module has `lanes` lanes.

    A module may join two host lanes into one of light, so a port's share of the first is scaled to the second.
    """
    widths = [subport.host_lanes or 1 for subport in subports]
    starts = [sum(widths[:position]) for position in range(len(widths))]
    if len(set(widths)) == 1 and all(subport.number for subport in subports):  # holds where siblings are not listed
        starts = [(subport.number - 1) * widths[0] for subport in subports]
    total = max(start + width for start, width in zip(starts, widths, strict=True))
    owned = []
    for subport, start, width in zip(subports, starts, widths, strict=True):
        scale = subport.module_lanes / width
        if not 0 < scale * total <= lanes:  # older releases give the count of the module before it was split
            scale = lanes / total
            if subport.number and subport.host_lanes:
                scale = min(scale, 1)
        owned.append(range(math.floor(start * scale), math.ceil((start + width) * scale)))
    return owned
