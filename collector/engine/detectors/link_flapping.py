"""A link keeps going down and coming back."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
from pydantic import Field

from collector.engine.analysis.fault import Account, Fault, Grade, Proof
from collector.engine.analysis.grounds import Grounds
from collector.engine.analysis.link_faults import by_cable, ends
from collector.engine.analysis.optics import optical_evidence
from collector.engine.analysis.timers import RETURNS
from collector.engine.analysis.together import Cables, by_cause, is_loose, links_of
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import CABLE_FAULT
from collector.engine.detectors.needs import FLAPS
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.engine.ports.batch import Batch, Suspects
from collector.engine.ports.flaps import FlapLimits, follow_flaps, has_any_flapped
from collector.engine.tuning import Hold, Tuning
from collector.model.updates import Finding
from collector.model.wording import plural
from collector.parsing.times import duration


class FlapGrounds(Grounds):
    last_gap_s: int = 0
    resolves_after_s: float = 0.0


class Settings(Tuning):
    hold_s: Hold = 420
    flaps: int = Field(3, ge=1, le=10)
    window_s: float = Field(600, gt=0)
    returns: int = Field(3, ge=2, le=10)
    return_window_s: Hold = RETURNS.seconds


class LinkFlapping(Detector[Settings]):
    name, settings_type = "link_flapping", Settings
    groups, intermittent = True, True
    implies = CABLE_FAULT
    needs = (FLAPS,)
    scans = ()
    watches = peer_watches = ("flap_rate",)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        # By port, the flap that made its finding. A link may flap in every sample, and must not be waited for anew.
        self._found_at: dict[int, float] = {}

    def watch(self, samples: Batch) -> Suspects | None:
        if not has_any_flapped(samples):
            return None
        limits = FlapLimits(*(self.settings.value(key, samples.traits) for key in FlapLimits._fields))
        flaps = follow_flaps(samples, limits, self.settings.largest("flaps"), self.settings.largest("returns"))
        if flaps is None:
            return None

        def evidence(port: int) -> dict[str, float]:
            return {
                "recent_flaps": int(flaps.number[port]),
                "within_s": flaps.last_at[port] - flaps.counted_since[port],
                # A whole number, since other figures are rounded to four digits.
                "last_gap_s": int(flaps.last_at[port] - flaps.previous_at[port]),
                "resolves_after_s": flaps.returns_within_s[port] or np.nan,
            }

        return Suspects(flaps.is_flapping, flaps.since, flaps.last_at, flaps.is_burst, evidence)

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        findings = scene.findings(self.name)
        self._found_at = {row: self._found_at.get(row, each.seen_at) for row, each in findings.items()}
        if not findings:
            return
        cables = {
            both[0]: [findings[end] for end in both]
            for both in by_cable(scene, findings)
            if _is_own(scene, both, findings)
        }
        for row in _of_restarting_devices(scene, cables):
            del cables[row]
        latest = {row: max(found, key=lambda each: each.seen_at) for row, found in cables.items()}
        moments = {row: (each.seen_at, each.seen_at - FlapGrounds(each).last_gap_s) for row, each in latest.items()}
        for group in by_cause(scene, moments, self.alerted):
            members = [cables.get(row) or cables[scene.peer(row)] for row in group.rows]
            found, places = [each for both in members for each in both], ends(scene, group.rows)
            found_at = min(self._found_at[end] for end in places if end in findings)
            if not _all_have_answered(scene, group.rows[0], found_at):
                continue
            # An end may also have counted restarts of the other, so the end with the shorter record is believed.
            witnesses = [max(both, key=lambda each: each.since) for both in members]
            yield Fault(
                group.rows[0],
                min(each.since for each in witnesses),
                max(each.seen_at for each in found),
                any(each.critical for each in found),
                partial(_account, scene, group, witnesses[0]),
                places,
                places.copy,
                max(FlapGrounds(each).resolves_after_s for each in witnesses),
            )

    def prove(self, snapshot: Batch) -> Iterator[Proof]:
        return (Proof(finding.port, Grade.BAD, "the link keeps flapping") for finding in self.found_in(snapshot))


def _is_own(scene: Scene, both: list[int], findings: dict[int, Finding]) -> bool:
    """An operator who bounces the far end makes flaps here. If the link flaps as well, that end says so."""
    finding, peer = findings[both[0]], scene.peer(both[0])
    bounced = scene.sampled_at(peer) - scene.value("enabled_for_s", peer) >= finding.since
    return len(both) == 2 or (scene.has_answered(peer, finding.seen_at) and not bounced)


def _of_restarting_devices(scene: Scene, cables: dict[int, list[Finding]]) -> list[int]:
    """A device restarts if all its links drop now and then, and it counts none of that itself."""
    fabric = scene.fabric
    far_devices = {
        row: int(fabric.owner[scene.peer(row)])
        for row, found in cables.items()
        if len(found) == 1 and not found[0].critical and scene.peer(row) != NONE
    }
    counts = Counter(far_devices.values())
    restarting = {device for device, count in counts.items() if count >= max(2, links_of(scene, fabric.nodes[device]))}
    return [row for row, device in far_devices.items() if device in restarting]


def _all_have_answered(scene: Scene, row: int, time: float) -> bool:
    """Where the far end does not speak for itself, other ports may yet turn out to have flapped with this one."""
    fabric = scene.fabric
    if scene.time - time >= scene.interval(row):
        return True
    if is_loose(scene, row):
        return bool((fabric.time[scene.fresh] >= time).all())
    peer = scene.peer(row)
    if peer in scene.findings(LinkFlapping.name):
        return True
    return all(scene.has_answered(end, time) for end in fabric.peer[fabric.node_of(peer).rows].tolist())


def _account(scene: Scene, group: Cables, finding: Finding) -> Account:
    row, flaps = group.rows[0], finding.evidence["recent_flaps"]
    often = f"at least {flaps} times in {duration(finding.evidence['within_s'])}"
    evidence = finding.evidence | {"link_downs": flaps} | optical_evidence(scene, row)
    if len(group.rows) == 1 or group.is_one_cable_seen_twice:
        here, there = scene.name(row), scene.name(scene.peer(row))
        summary = f"The link from {here} to {there} keeps flapping: {often}."
        if len(group.rows) > 1:
            there = scene.name(group.rows[1])
            summary = f"{here} and {there} keep flapping together, so they are most likely one cable: {often}."
        action = (
            f"Clean and reseat the link at {here} and at {there}; if it still flaps, replace the modules."
            " Each flap stalls the jobs on it."
        )
    else:
        device, ports = group.device.name, group.port_names(scene)
        summary = f"{plural(len(group.rows), 'port')} keep flapping together, {often}. On {device}: {ports}."
        action = f"Check what these ports of {device} share: a line card, an adapter or its driver, a module, or power."
    return Account(summary, action, evidence, affected=group.rows, faulty=group.rows)
