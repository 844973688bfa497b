"""Cables that are not where the plan has them, and names that the plan has wrong."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from collector.engine.analysis.fault import Account, Fault, connected
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import CABLE_FAULT
from collector.engine.detectors.needs import NEIGHBORS, PLAN
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST, device_place
from collector.engine.fabric.misspellings import Misspelling
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import Hold, Tuning
from collector.model.alert import Alert
from collector.model.wording import plural, some_of
from collector.topology.names import natural_order

PLAN_ERROR = "plan_error"
_MOST_SPELLED_OUT, _MOST_IN_EVIDENCE = 6, 200


class Settings(Tuning):
    hold_s: Hold = 60


class Miswired(Detector[Settings]):
    name, settings_type = "miswired", Settings
    groups = True
    implies = replace(
        CABLE_FAULT, blames_parts=False, drains_host=False, hides_dead_links=True, harmless_causes=(PLAN_ERROR,)
    )
    needs = (PLAN, NEIGHBORS)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._version, self._tangles = -1, list[list[int]]()

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        yield from self._misspelt_plan(scene)
        yield from self._wrong_cables(scene)

    def _misspelt_plan(self, scene: Scene) -> Iterator[Fault]:
        """One file is to be edited, so all its slips are one fault. It is placed at devices, as no cable has it."""
        fabric = scene.fabric
        nodes = filter(None, (fabric.node(each.meant) for each in fabric.misspellings))
        if places := [device_place(node.index) for node in dict.fromkeys(nodes)]:
            places.sort(key=lambda place: place not in self.alerted)
            # A device whose name only looks like a slip may be about to send its first report.
            episode = self.episodes.note(
                PLAN_ERROR, scene.time, float(fabric.interval[fabric.monitored].max(initial=1))
            )
            if scene.is_snapshot or episode.samples >= 3:
                account = partial(_plan_account, fabric.misspellings, places)
                yield Fault(places[0], episode.since, episode.seen_at, False, account, places)

    def _wrong_cables(self, scene: Scene) -> Iterator[Fault]:
        fabric = scene.fabric
        if self._version != fabric.version:
            self._version, self._tangles = fabric.version, _tangles(scene)
        for rows in self._tangles:
            row = rows[0]
            witness = row if fabric.monitored[fabric.owner[row]] else int(fabric.observed[row])
            episode = self.episodes.note(row, scene.sampled_at(witness), scene.interval(witness))
            # The other ends of a swap may report up to an interval later.
            if scene.is_snapshot or episode.samples >= 3:
                places = np.unique([rows, fabric.observed[rows], fabric.planned[rows]])
                account = partial(_account, scene, rows)
                yield Fault(row, episode.since, episode.seen_at, False, account, places.tolist(), places.copy)

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        fabric = scene.fabric
        if place < NONE:
            return scene.time
        known = fabric.observed[place] != NONE or fabric.planned[place] == NONE or scene.value("admin_up", place) == 0
        return max(scene.sampled_at(end) for end in (place, scene.peer(place)) if end != NONE) if known else None


def _tangles(scene: Scene) -> list[list[int]]:
    """Planned ports that see another peer, grouped by the cables that they share."""
    fabric = scene.fabric
    rows = np.flatnonzero((fabric.observed != NONE) & (fabric.planned != NONE) & (fabric.observed != fabric.planned))
    seen, meant = fabric.observed[rows], fabric.planned[rows]
    # The plan may know a NIC by its netdev, and the agent by its RDMA device.
    renamed = (
        (fabric.owner[seen] == fabric.owner[meant]) & (fabric.position[meant] == NONE) & (fabric.position[seen] != NONE)
    )
    renamed &= fabric.scheme[seen] != fabric.scheme[meant]
    wrong = sorted(
        rows[~(renamed & (fabric.planned[seen] == NONE))].tolist(),
        key=lambda row: (fabric.role[fabric.owner[row]] != HOST, fabric.endpoint(row)),
    )
    return connected(wrong, lambda row: (row, int(fabric.observed[row]), int(fabric.planned[row])))


def _plan_account(misspellings: list[Misspelling], places: list[int]) -> Account:
    in_order = sorted(misspellings, key=lambda each: (each.is_of_ports, natural_order(each.meant)))
    changes = [change for each in in_order for change in _changes(each)]
    (written, meant), first = changes[0], in_order[0]
    why = f"{first.meant} has no such port" if first.is_of_ports else "nothing in the fabric has that name"
    summary = f"The plan says {written}, but {why}. It most likely means {meant}."
    if len(changes) > 1:
        summary += f" The same goes for {plural(len(changes) - 1, 'other name')}."
    steps = [f"{written} to {meant}" for written, meant in changes]
    action = (
        f"Correct the plan and reload it: change {some_of(steps, _MOST_SPELLED_OUT)}. No cable needs work."
        " Until then the plan is read as if it had been corrected."
    )
    evidence = {"planned": written, "seen": meant, "names": len(steps), "changes": some_of(steps, _MOST_IN_EVIDENCE)}
    return Account(summary, action, evidence, PLAN_ERROR, affected=places, faulty=places)


def _changes(misspelling: Misspelling) -> list[tuple[str, str]]:
    written, meant, ports = misspelling
    if misspelling.is_of_ports:
        return [(f"{written} {port}", f"{meant} {right}") for port, right in ports.items()]
    return [(written, meant)]


def _account(scene: Scene, rows: list[int]) -> Account:
    fabric, name, row = scene.fabric, scene.name, rows[0]
    seen, meant = int(fabric.observed[row]), int(fabric.planned[row])
    summary = f"{name(row)} is cabled to {name(seen)}; the plan says {name(meant)}."
    rails = [node.planned.rail if node.planned else None for node in map(fabric.node_of, (seen, meant))]
    wrong_rail = fabric.role[fabric.owner[row]] == HOST and None not in rails and rails[0] != rails[1]
    if wrong_rail:
        summary += f" That NIC is on the wrong rail: {rails[0]}, not {rails[1]}."
    other = int(fabric.planned[seen])
    if other != NONE and fabric.observed[other] == meant:
        # Either pair of ends can be exchanged; two on one device are within one person's reach.
        pair = (row, other) if fabric.owner[row] == fabric.owner[other] else (seen, meant)
        one, another = sorted(map(fabric.endpoint, pair), key=lambda end: natural_order(str(end)))
        where = (
            f"{one.device} ports {one.port} and {another.port}"
            if one.device == another.device
            else f"{one} and {another}"
        )
        summary, action = f"Two cables are swapped. {summary}", f"Swap the cables at {where}."
    else:
        moves = {min(each, int(fabric.observed[each])): each for each in reversed(rows)}.values()
        steps = [f"from {name(int(fabric.observed[each]))} to {name(int(fabric.planned[each]))}" for each in moves]
        if (left_out := len(steps) - _MOST_SPELLED_OUT) > 0:
            steps[_MOST_SPELLED_OUT:] = [f"and {left_out:,} more, which are among the affected"]
        action = f"Move the cable {'; '.join(steps)}. If the cabling is right, correct the plan."
    evidence = {"seen": name(seen), "planned": name(meant), "wrong_rail": bool(wrong_rail)}
    return Account(summary, action, evidence, affected=rows[1:], faulty=rows)
