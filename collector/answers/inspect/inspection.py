"""All that `inspect` answers: the faults, each port's verdict, and what could not be seen."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from collector.answers.fleet_settings import FleetSettings
from collector.answers.inspect.verdicts import Judgement, examine_ports, with_fault
from collector.engine.selectors import Ignored
from collector.engine.snapshot_faults import SnapshotDiagnoser
from collector.engine.tuning import Tuning
from collector.model.alert import Alert
from collector.model.samples import Declaration, Endpoint, Port
from collector.sources.saved.devices import SavedFleet
from collector.topology.graph import Topology
from collector.topology.names import natural_order


class Inspection(NamedTuple):
    faults: list[Alert]  # the gravest first
    ports: list[Judgement]
    # Each has the `kind` that is not judged (None for input that was not read), what it `lacks`, `count` and `devices`.
    not_seen: list[dict[str, Any]]
    devices: int
    splits: list[dict[str, Any]]  # the settings on which like things differ, with none to blame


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
    seen = coverage.to_json()
    unread: list[dict[str, Any]] = [
        {"kind": None, "lacks": why, "count": len(where), "devices": where} for why, where in fleet.unread.items()
    ]
    if seen["unreported"]["count"]:
        unread.append({"kind": None, "lacks": "no output of this device was given", **seen["unreported"]})
    everywhere = {"count": len(roles), "devices": list(roles)}
    failed: list[dict[str, Any]] = [
        {"kind": kind, "lacks": "a detector that runs", **everywhere} for kind in diagnoser.stage.failures
    ]
    blind = [
        each | {"is_partial": spot.is_partial} for each, spot in zip(seen["blind"], coverage.blind_spots, strict=True)
    ]
    not_seen = [{"is_partial": False} | each for each in (*unread, *failed)] + blind
    splits = FleetSettings(diagnoser.stage.scene(now), diagnoser).splits()
    return Inspection(faults, ports, not_seen, len(fleet.devices), splits)
