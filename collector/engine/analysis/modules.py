"""Which ports share a module, or sit in neighbouring cages."""

import re
from itertools import pairwise
from statistics import median_high

from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import Fabric
from collector.model.modules import MOST_LANES, serial_at

_NUMBER = re.compile(r"(\d{1,9})")


def serial_of(fabric: Fabric, row: int) -> str | None:
    """None too for a placeholder, such as "N/A" on every port."""
    if row == NONE or fabric.position[row] == NONE or not (declaration := fabric.node_of(row).declaration):
        return None
    return serial_at(declaration.ports, fabric.position[row]) or None


def module_in(fabric: Fabric, row: int) -> str:
    """For a technician who has to find it."""
    if row == NONE:
        return "the module at the far end"
    serial, rack = serial_of(fabric, row), fabric.node_of(row).rack
    details = ", ".join(f"{word} {value}" for word, value in (("serial", serial), ("rack", rack)) if value)
    return f"the module in {fabric.endpoint(row)}" + (f" ({details})" if details else "")


def same_module(fabric: Fabric, one: int, other: int) -> bool | None:
    """For two ports of one device. Without serials, neighbours may share one: that is None."""
    serials = serial_of(fabric, one), serial_of(fabric, other)
    if all(serials):
        return serials[0] == serials[1]
    return None if are_neighbours(fabric, one, other) else False


def are_neighbours(fabric: Fabric, one: int, other: int) -> bool:
    """Two ports of a device whose names differ in one number, by the step that its other ports take."""
    first, second = (_NUMBER.split(fabric.port_names[row]) for row in (one, other))
    differing = [at for at, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1]]
    if len(first) != len(second) or len(differing) != 1 or differing[0] % 2 == 0:
        return False
    (at,) = differing
    low, high = sorted((int(first[at]), int(second[at])))
    if not 1 < high - low <= MOST_LANES:  # names that go by lane step by no more
        return high - low == 1
    names = (_NUMBER.split(fabric.port_names[row]) for row in fabric.node_of(one).ports.values())
    numbers = sorted({int(name[at]) for name in names if name[:at] == first[:at] and name[at + 1 :] == first[at + 1 :]})
    steps = [after - before for before, after in pairwise(numbers)]
    # Names go by lane only in steps of 2, 4 or 8, and then every port starts at such a lane.
    by_lane = high - low in (2, 4, 8) and low % (high - low) <= 1
    return by_lane and not any(low < each < high for each in numbers) and high - low <= median_high(steps)
