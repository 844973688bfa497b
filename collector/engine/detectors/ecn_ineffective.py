"""Congestion control is not doing its job, and pauses do it instead."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from pydantic import Field

from collector.engine.analysis.fault import Account, Fault
from collector.engine.analysis.grounds import Grounds
from collector.engine.analysis.grouping import device_wide
from collector.engine.analysis.pause_graph import FULL, NOTICEABLE, QUEUE_MARKS, PauseGraph
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import MARKS
from collector.engine.fabric.graph import HOST, device_place
from collector.engine.fabric.scene import Scene
from collector.engine.ports.batch import Batch, Suspects
from collector.engine.ports.state import StreakColumns
from collector.engine.tuning import Hold, Tuning
from collector.model.alert import Alert
from collector.model.updates import Finding

_MARKS_REMEMBERED_S = 86_400.0
_IGNORES_CNPS = StreakColumns("ecn_ineffective.cnp")


class EcnGrounds(Grounds):
    cnp_ignored_share: float | None = None  # only where the fault is a NIC's


class Settings(Tuning):
    hold_s: Hold = 240
    pause_share: float = Field(0.03, ge=NOTICEABLE, le=1)
    ignored_share: float = Field(0.1, gt=0, le=1)
    lasting_s: float = Field(60, ge=0)


class EcnIneffective(Detector[Settings]):
    name, settings_type = "ecn_ineffective", Settings
    groups = True
    implies = Implications()
    needs = (MARKS,)
    scans = ("ecn_share",)
    watches = ("ecn_share", "cnp_ignored_rate")
    period_s = 5.0

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._role_marked_at: dict[int, float] = {}

    def watch(self, samples: Batch) -> Suspects | None:
        if "cnp_ignored" not in samples:
            return None
        tuned, ignored = partial(self.settings.value, traits=samples.traits), samples["cnp_ignored"]
        share = ignored / np.maximum(ignored + np.fmax(samples["cnp_handled"], 0), 1)
        deaf = samples.streak(_IGNORES_CNPS, share >= tuned("ignored_share"), share < tuned("ignored_share"))

        def evidence(port: int) -> dict[str, float]:
            return {"cnp_ignored_share": share[port], "cnp_ignored_per_s": samples["cnp_ignored_rate"][port]}

        return Suspects(deaf.lasts(3, tuned("lasting_s")), deaf.since, deaf.seen_at, False, evidence)

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        summary = "{count} NICs of {device} ignore congestion notifications, and do not slow down."
        yield from device_wide(scene, self.port_faults(scene, _ignores_cnps), summary)
        yield from self._unmarked(scene)

    def _unmarked(self, scene: Scene) -> Iterator[Fault]:
        fabric, shares = scene.fabric, scene.last("ecn_share")
        marking = scene.device_sum(np.flatnonzero(shares > 0)) > 0
        self._role_marked_at |= dict.fromkeys(np.unique(fabric.role[marking]).tolist(), scene.time)
        graph = scene.view(PauseGraph)
        pausing = (
            graph.forwards & (graph.pausing_bound >= self.tuned("pause_share", scene, graph.rows)) & ~graph.stalled
        )
        # A switch whose own egress is paused has its reason, and a stalled queue sends no packets to mark.
        pausing &= graph.highest_other(graph.paused_bound) < graph.pausing_bound / 2
        for device in np.unique(graph.devices[pausing]).tolist():
            node, role = fabric.nodes[device], int(fabric.role[device])
            rows = node.declared_rows[shares[node.declared_rows] >= 0]
            full = rows[scene.last("tx_utilization")[rows] >= FULL]
            # A port that is full and has no queue marks nothing, so a queue that does mark explains the pauses.
            has_reason = (scene.average("ecn_share", rows) >= QUEUE_MARKS).any()
            # Where no like switch marks, the fabric runs without ECN by design.
            by_design = scene.time - self._role_marked_at.get(role, -np.inf) > _MARKS_REMEMBERED_S
            if (
                role == HOST
                or by_design
                or not len(rows)
                or (marking[device] and (has_reason or not len(full) or shares[full].any()))
            ):
                continue
            place = int(full[0]) if marking[device] else device_place(device)
            episode = self.episodes.note(device, float(fabric.time[device]), float(fabric.interval[device]))
            if episode.lasts(3, self.tuned("lasting_s", scene, rows[0])):
                senders = pausing & (graph.devices == device)
                account = partial(
                    _does_not_mark, scene, place, float(graph.pausing_bound[senders].max()), graph.victims(senders)
                )
                places = [device_place(device), *full.tolist()]
                yield Fault(place, episode.since, episode.seen_at, False, account, places, node.rows.copy)

    def watched_for(self, alert: Alert) -> tuple[str, ...]:
        return ("ecn_share",) if EcnGrounds(alert).cnp_ignored_share is None else ("cnp_ignored_rate",)


def _ignores_cnps(scene: Scene, row: int, finding: Finding) -> Account:
    summary = f"{scene.name(row)} ignores congestion notifications, and does not slow down."
    action = f"Turn on the sender side of DCQCN for the RoCE priority on {scene.fabric.node_of(row).name}."
    return Account(summary, action, dict(finding.evidence))


def _does_not_mark(scene: Scene, place: int, share: float, victims: np.ndarray) -> Account:
    where = scene.name(place) if place >= 0 else scene.fabric.nodes[device_place(place)].name
    return Account(
        f"{where} marks no packet while senders are paused up to {share:.0%} of the time. Like switches do mark.",
        f"Compare the ECN profile of {where} with theirs: it is off, or its threshold lies above the PFC threshold.",
        {"pausing_share": share, "ecn_share": 0.0},
        affected=victims,
    )
