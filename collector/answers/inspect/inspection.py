"""All that `inspect` answers: the faults, each port's verdict, and what could not be seen."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from collector.answers.fleet_settings import FleetSettings
from collector.answers.inspect.dump_report import DumpReport
from collector.answers.inspect.verdicts import Judgement, examine_ports, with_fault
from collector.engine.selectors import Ignored
from collector.engine.snapshot_faults import SnapshotDiagnoser
from collector.engine.tuning import Tuning
from collector.model.alert import Alert
from collector.model.gap_remedies import REPORT_BUG, UNREAD_INPUT, GapRemedy
from collector.model.samples import Declaration, Endpoint, Port
from collector.sources.saved.devices import SavedFleet
from collector.topology.graph import Topology
from collector.topology.names import natural_order


class Inspection(NamedTuple):
    faults: list[Alert]  # the gravest first
    ports: list[Judgement]
    not_seen: list[dict[str, Any]]  # as the gaps of `Coverage`, after the input that was not read
    devices: int
    splits: list[dict[str, Any]]  # the settings on which like things differ, with none to blame
    ignored: list[dict[str, Any]]
    cables: DumpReport | None  # with a plan
    coverage: dict[str, Any]


def inspect(
    fleet: SavedFleet,
    now: float,
    topology: Topology | None = None,
    detectors: Mapping[str, Tuning] | None = None,
    ignore: Sequence[Ignored] = (),
) -> Inspection:
    diagnoser = SnapshotDiagnoser(detectors, topology, ignore)
    roles = {declaration.device: declaration.role for declaration, _ in fleet.devices}
    owners = [
        Declaration(device, (Port(port, domain=reading.domain),), (), role=roles[device])
        for reading, (device, port) in zip(fleet.readings, fleet.places, strict=True)
    ]
    judgements, signals = examine_ports(fleet.readings, diagnoser.detectors.values(), owners)
    faults, coverage = diagnoser.diagnose(fleet.devices, fleet.places, signals, now)
    faults.sort(key=lambda each: (each.severity != "critical", natural_order(each.place_name), each.kind))

    named: dict[Endpoint, Alert] = {}
    for fault in reversed(faults):
        named |= dict.fromkeys((*fault.affected, *fault.faulty_ends), fault)
    ports = [
        with_fault(judgement, named[place]) if place in named else judgement
        for judgement, place in zip(judgements, fleet.places, strict=True)
    ]
    scene, cables = diagnoser.stage.scene(now), None
    if topology:
        cables = DumpReport(scene, faults, zip(fleet.places, judgements, strict=True), fleet.inner_devices)
        ports = [each for each, place in zip(ports, fleet.places, strict=True) if not cables.is_spare(place, each)]
    seen = coverage.to_json()
    unread = [{"kinds": [], "lacks": why, "count": len(where), "devices": where} for why, where in fleet.unread.items()]
    everywhere = {"count": len(roles), "devices": list(roles)}
    failed = [{"kinds": [kind], "lacks": "a detector that runs", **everywhere} for kind in diagnoser.stage.failures]
    not_seen = [*_gap(UNREAD_INPUT, unread), *_gap(REPORT_BUG, failed), *seen["gaps"]]
    splits = FleetSettings(scene, diagnoser).splits()
    return Inspection(faults, ports, not_seen, len(fleet.devices), splits, seen["ignored"], cables, seen)


def _gap(remedy: GapRemedy, hides: list[dict[str, Any]]) -> list[dict[str, Any]]:
    devices = list(dict.fromkeys(name for each in hides for name in each["devices"]))
    whole = [each | {"is_partial": False} for each in hides]
    return [{**remedy.to_json(), "hides": whole, "count": len(devices), "devices": devices}] if hides else []
