"""What to do about a cable that somebody has worked on already."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from collector.engine.alerts.compose import faulty_rows
from collector.engine.analysis.modules import module_in, serial_of
from collector.engine.detectors.registry import fails_cable, implications
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert
from collector.model.repairs import Repair
from collector.topology.ends import ByEnd, same_end

# A fault that begins later than this after a repair is taken for a new one, and its advice starts afresh.
SAME_TROUBLE_S = 7 * 86_400
_MOST_TOLD = 4
DONE = "Done: "


class NextStep(NamedTuple):
    action: str
    left_to_soak: bool


class _RepairStep(Enum):
    CLEAN = auto()
    RESEAT = auto()
    NEAR_MODULE = auto()
    FAR_MODULE = auto()
    CABLE = auto()
    PORT = auto()


class RepairsDone:
    def __init__(self, repairs: Iterable[Repair] = ()) -> None:
        """Oldest first."""
        self._by_end = ByEnd(repairs, lambda repair: repair.ends)

    def cure_of(self, alert: Alert) -> Repair | None:
        """The last repair of an alert's only cable, if it came after the fault and has been verified."""
        if not (alert.port and len(alert.faulty) == 1 and fails_cable(alert)):
            return None
        last = next(reversed(self._by_end.at(alert.faulty[0].ends)), None)
        return last if last and last.status == "verified" and alert.detected_at <= (last.soak_from or 0) else None

    def next_step(self, scene: Scene, alert: Alert, last_sign: float) -> NextStep | None:
        """None where the detector's own action stands."""
        if not (alert.port and alert.faulty and implications(alert.kind).given(alert.cause).blames_parts):
            return None
        since = alert.started_at - SAME_TROUBLE_S
        done = [repair for repair in self._by_end.at(alert.faulty[0].ends) if repair.at >= since]
        row = scene.fabric.row(alert.device, alert.port) if done else None
        if row is None or not _is_one_part(scene, alert, row):
            return None
        last = done[-1]
        if last.status != "reopened" and max(last_sign, alert.detected_at) <= (last.soak_from or last.at):
            return NextStep(f"{DONE}{_told(last)}. Leave the link alone, unless its soak reopens that repair.", True)
        tried = ", ".join(dict.fromkeys(map(_told, done[-_MOST_TOLD:])))
        step = _first_untried(scene, alert, row, done)
        return NextStep(f"{_wording(scene, row, step)} Tried, with no lasting cure: {tried}.", False)


def _is_one_part(scene: Scene, alert: Alert, row: int) -> bool:
    """Work on one cable says nothing of a fault that several have, unless they leave from one module."""
    fabric, rows = scene.fabric, faulty_rows(scene.fabric, alert)
    modules = {serial_of(fabric, row), serial_of(fabric, scene.peer(row))} - {None}
    return all(
        each in (row, scene.peer(row)) or modules & {serial_of(fabric, each), serial_of(fabric, scene.peer(each))}
        for each in rows
    )


def _first_untried(scene: Scene, alert: Alert, row: int, done: list[Repair]) -> _RepairStep:
    tried = {_step_of(scene, row, repair) for repair in done}
    ruled_out = set(tried)
    if tried & {_RepairStep.NEAR_MODULE, _RepairStep.FAR_MODULE, _RepairStep.CABLE}:
        ruled_out |= {_RepairStep.CLEAN, _RepairStep.RESEAT}  # a part that was just fitted is seated
    elif _RepairStep.RESEAT in tried:
        ruled_out.add(_RepairStep.CLEAN)
    if alert.cause == "dirty_connector" and _RepairStep.CLEAN not in tried:
        ruled_out.discard(_RepairStep.CLEAN)
    serial = serial_of(scene.fabric, row)
    if serial and serial == serial_of(scene.fabric, scene.peer(row)):  # its modules are fixed to the cable
        ruled_out |= {_RepairStep.CLEAN, _RepairStep.NEAR_MODULE, _RepairStep.FAR_MODULE}
    return next(step for step in _order(scene, alert, row) if step not in ruled_out)


def _order(scene: Scene, alert: Alert, row: int) -> list[_RepairStep]:
    """From the cheapest step to the dearest, unless the light has shown which part is at fault."""
    if alert.cause == "damaged_fiber":
        return [_RepairStep.CABLE, _RepairStep.NEAR_MODULE, _RepairStep.FAR_MODULE, _RepairStep.PORT]
    if alert.cause == "failing_transmitter":
        near_faded = scene.value("tx_drop_db", row) > max(0, scene.value("tx_drop_db", scene.peer(row)))
        if not near_faded:
            return [_RepairStep.FAR_MODULE, _RepairStep.NEAR_MODULE, _RepairStep.CABLE, _RepairStep.PORT]
        return [_RepairStep.NEAR_MODULE, _RepairStep.FAR_MODULE, _RepairStep.CABLE, _RepairStep.PORT]
    return list(_RepairStep)


def _step_of(scene: Scene, row: int, repair: Repair) -> _RepairStep | None:
    if repair.action == "replaced_module":
        return _RepairStep.NEAR_MODULE if same_end(repair.end, scene.fabric.endpoint(row)) else _RepairStep.FAR_MODULE
    return {"cleaned": _RepairStep.CLEAN, "reseated": _RepairStep.RESEAT, "replaced_cable": _RepairStep.CABLE}.get(
        repair.action
    )


def _wording(scene: Scene, row: int, step: _RepairStep) -> str:
    peer = scene.peer(row)
    here, there = scene.name(row), scene.name(peer)
    near, far = module_in(scene.fabric, row), module_in(scene.fabric, peer)
    far_device = "the far device" if peer == NONE else scene.fabric.node_of(peer).name
    return {
        _RepairStep.CLEAN: f"Inspect and clean the connectors at {here} and at {there}.",
        _RepairStep.RESEAT: f"Reseat {near}, and {far}.",
        _RepairStep.NEAR_MODULE: f"Replace {near}.",
        _RepairStep.FAR_MODULE: f"Replace {far}.",
        _RepairStep.CABLE: f"Replace the cable between {here} and {there}.",
        _RepairStep.PORT: (
            f"Suspect the port: move the cable from {here} to a spare port, and then try one of {far_device}."
            " If that cures it, have the switch or adapter repaired."
        ),
    }[step]


def _told(repair: Repair) -> str:
    return {
        "cleaned": "cleaning",
        "reseated": "reseating",
        "replaced_module": f"a new module in {repair.end}",
        "replaced_cable": "a new cable",
        "other": "other work",
    }[repair.action]
