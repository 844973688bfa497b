"""Cables whose errors have one cause: a module that serves them all, or the board that they are plugged into."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from collector.engine.analysis.fault import connected, grouped
from collector.engine.analysis.grounds import LinkGrounds, LinkSign
from collector.engine.analysis.modules import are_neighbours, same_module, serial_of
from collector.engine.analysis.optics import Verdict
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.model.samples import Endpoint
from collector.model.updates import Finding

_TOGETHER_S = 45.0
_ALIKE_DB = 1.0
# Signs of a level that may have been wrong before we watched. When they began tells nothing of their cause.
_UNDATED: tuple[LinkSign, ...] = ("level", "like_ports", "light", "tx_light")


@dataclass
class Cable:
    ends: list[int]  # those with a finding, the earlier first
    finding: Finding  # of the first
    judge: Callable[[], Verdict]

    @cached_property
    def verdict(self) -> Verdict:
        """Most cables need none until an alert is worded."""
        return self.judge()


@dataclass(slots=True)
class Group:
    cables: list[Cable]  # those that show the fault now
    ports: list[int]  # at the shared part, of every cable that has shown it; empty for a cable by itself


class SharedParts:
    """Remembers its groups, since their members fade and return one by one."""

    def __init__(self) -> None:
        self._seen_at: dict[tuple[Endpoint, ...], float] = {}

    def group(self, scene: Scene, cables: list[Cable], hold_s: float) -> Iterator[Group]:
        if not (cables or self._seen_at):
            return
        fabric = scene.fabric
        by_port = {end: cable for cable in cables for end in (cable.ends[0], scene.peer(cable.ends[0])) if end != NONE}
        ties = [[row for port in ports if (row := fabric.row(*port)) is not None] for ports in self._seen_at]
        ties = [ports for ports in ties if ports]
        for ports in grouped(by_port, lambda port: int(fabric.owner[port])):
            if len(ports) > 1:
                ties += _ties(scene, ports, by_port.__getitem__)
        # Parallel cables can make a group at either end. The larger stands, or else the earlier.
        parts = [list(dict.fromkeys(port for tie in part for port in tie)) for part in connected(ties, list)]
        parts.sort(key=len, reverse=True)
        left = {id(cable): cable for cable in cables}
        for part in parts:
            ports = [port for port in part if port not in by_port or id(by_port[port]) in left]
            if len(ports) < 2:
                continue  # a larger group has taken its other cables
            members = {id(by_port[port]) for port in ports if port in by_port}
            if present := [left.pop(key) for key in list(left) if key in members]:
                self._remember(tuple(fabric.endpoint(port) for port in ports), scene.time)
                yield Group(present, ports)
        yield from (Group([cable], []) for cable in left.values())
        self._seen_at = {
            ports: time
            for ports, time in self._seen_at.items()
            if (row := fabric.row(*ports[0])) is not None and scene.time - time <= hold_s + 2 * scene.interval(row)
        }

    def _remember(self, ports: tuple[Endpoint, ...], time: float) -> None:
        self._seen_at = {known: at for known, at in self._seen_at.items() if set(known).isdisjoint(ports)}
        self._seen_at[ports] = time


def _ties(scene: Scene, ports: list[int], cable_at: Callable[[int], Cable]) -> list[list[int]]:
    """Sets of these ports, all of one device, that must share their fault."""
    fabric, together_s = scene.fabric, max(_TOGETHER_S, 1.5 * scene.interval(ports[0]))

    def moments(port: int) -> tuple[int, int]:
        moment = int(cable_at(port).finding.since // together_s)
        return moment, moment + 1

    def one_module_explains(one: int, other: int) -> bool:
        verdicts = cable_at(one).verdict, cable_at(other).verdict
        same = same_module(fabric, one, other)
        if (verdicts[0].module, verdicts[1].module) == (one, other) and verdicts[0].cause == "failing_transmitter":
            alike = abs(scene.value("tx_drop_db", one) - scene.value("tx_drop_db", other)) <= _ALIKE_DB
            return alike if same is None else same
        together = not set(moments(one)).isdisjoint(moments(other))
        alike_light = all(each.light_is_normal for each in verdicts) or (
            together and verdicts[0].cause == verdicts[1].cause != "failing_transmitter"
        )
        return bool(same) and alike_light

    serials = {port: serial_of(fabric, port) for port in ports}
    fading = [port for port in ports if cable_at(port).verdict.cause == "failing_transmitter" and not serials[port]]
    suspects = [*grouped(filter(serials.get, ports), serials.get), fading]
    ties = [list(pair) for each in suspects for pair in combinations(each, 2) if one_module_explains(*pair)]
    normal = [port for port in ports if cable_at(port).verdict.light_is_normal]
    dated = [port for port in normal if LinkGrounds(cable_at(port).finding).sign not in _UNDATED]
    for group in connected(dated, moments):
        if len(group) > 2 or (len(group) == 2 and are_neighbours(fabric, *group)):
            # A neighbour that the part hurts less takes longer to count.
            others = [port for port in dated if port not in group]
            ties.append(group + [port for port in others if any(are_neighbours(fabric, port, each) for each in group)])
    return ties
