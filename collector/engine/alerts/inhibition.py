"""Which alert hides which, where and when. docs/inhibition.md is generated from this table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum
from functools import cache
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

from collector.engine.alerts import reaches
from collector.engine.analysis.fault import Fault
from collector.engine.analysis.timers import ONSET
from collector.engine.detectors.retransmissions import evidence_of_all
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Ints


class Timing(Enum):
    GRAVER = "Whenever it began. It waits behind the graver alert, and can take over when that fault has gone."
    FOLLOWS = "If it began while the cause showed, give or take `ONSET_SLACK` before and `TRAIL` after."
    WHILE_LOSING = (
        "As for follows. The reach grows only within `ONSET`, or while the cause is critical or keeps returning."
    )
    AT_ONSET = "As for follows. The reach grows only within `ONSET`."
    WRONG_ROOT = (
        "Only if it stopped showing within `HANDOVER` of when the cause was raised, since two stalls can overlap."
        " A storm whose root is a host is never taken over."
    )

    def holds(self, scene: Scene, cause: Fault) -> bool:
        """The cause's present reach counts."""
        if self is Timing.WHILE_LOSING and (cause.critical or cause.returns_within_s > 0):
            return True
        if self in (Timing.WHILE_LOSING, Timing.AT_ONSET):
            return scene.time - cause.since <= ONSET.at(scene.interval(cause.place))
        return self is not Timing.GRAVER  # which goes by the alerts' own places


class Inhibition(NamedTuple):
    causes: Sequence[str]
    symptoms: Sequence[str]
    reach: Callable[[Scene, Fault], Ints]  # called when the cause's alert is described, not at every diagnosis
    timing: Timing = Timing.FOLLOWS
    cites: Callable[[Scene], dict[str, Any]] | None = None  # what the cause's evidence says of these symptoms
    stands_in: bool = False  # the cause alone does not show the harm, so its alert takes that over from the symptom


def _gravest_first(*kinds: str) -> list[Inhibition]:
    """A place has one alert of these kinds at a time."""
    return [Inhibition([kind], kinds[at:], reaches.same_place, Timing.GRAVER) for at, kind in enumerate(kinds[:-1], 1)]


_OUTAGES = ["device_down", "adapter_fault", "adapter_missing", "link_down", "subnet_manager"]
_POOR_LINKS = ["link_flapping", "speed_mismatch"]
_STALLS = ["pfc_deadlock", "pause_storm"]
_QUEUES = ["ecn_ineffective", "uplink_imbalance", "congestion"]
_LOSSY = ["overheating", "miswired", *_POOR_LINKS, "bad_link", "link_degrading", *_QUEUES, "lossless_drops"]

INHIBITIONS = (
    *_gravest_first("device_down", "device_silent"),
    *_gravest_first("pfc_deadlock", "pause_storm"),
    *_gravest_first("adapter_missing", "link_flapping", "link_down", "bad_link", "speed_mismatch", "link_degrading"),
    Inhibition(["device_down", "adapter_fault"], ["link_flapping", "link_down"], reaches.its_ports),
    Inhibition(["device_down"], ["adapter_missing"], reaches.its_ports),
    Inhibition(["adapter_fault"], ["adapter_missing"], reaches.adapters_its_host_lacks),
    Inhibition(["nvlink_fabric"], ["link_flapping", "link_down"], reaches.its_ports),
    Inhibition(["subnet_manager"], ["speed_mismatch"], reaches.its_ports),
    Inhibition(["adapter_fault"], ["pcie_degraded"], reaches.its_ports),
    Inhibition(["miswired"], ["link_down"], reaches.its_ports),
    Inhibition(["overheating"], ["bad_link", "link_degrading"], reaches.cables_involved),
    Inhibition(_STALLS, _STALLS, reaches.paused_ports, Timing.WRONG_ROOT),
    Inhibition(_STALLS, [*_QUEUES, "lossless_drops"], reaches.paused_ports),
    Inhibition(_STALLS, ["latency"], reaches.all_probes),
    Inhibition(_OUTAGES + _POOR_LINKS, ["uplink_imbalance"], reaches.uplinks_beside),
    Inhibition(_OUTAGES, ["congestion", "latency"], reaches.uplinks_beside_a_trunk),
    Inhibition(_OUTAGES, ["lossless_drops"], reaches.its_ports),
    Inhibition(_POOR_LINKS, ["congestion"], reaches.uplinks_beside_a_trunk),
    Inhibition(_POOR_LINKS, ["lossless_drops", "latency"], reaches.its_ports),
    Inhibition(["bad_link"], ["lossless_drops", "latency", "counter_saturated"], reaches.its_ports),
    Inhibition(["ecn_ineffective"], ["congestion", "latency"], reaches.cables_involved),
    Inhibition(["uplink_imbalance"], ["congestion"], reaches.cables_involved),
    Inhibition(["uplink_imbalance", "congestion"], ["latency"], reaches.behind_its_queues),
    Inhibition(["probe_loss"], ["latency"], reaches.its_ports),
    Inhibition(_STALLS, ["probe_loss"], reaches.all_lost_probes, Timing.WHILE_LOSING),
    Inhibition(_LOSSY, ["probe_loss"], reaches.probes_through_it, Timing.WHILE_LOSING),
    Inhibition(_OUTAGES, ["probe_loss"], reaches.probes_through_it, Timing.AT_ONSET),
    Inhibition(
        [*_STALLS, *_LOSSY, "probe_loss"],
        ["retransmissions"],
        reaches.senders_it_can_hurt,
        Timing.WHILE_LOSING,
        evidence_of_all,
    ),
    Inhibition(["misconfigured"], ["lossless_drops"], reaches.cables_that_it_makes_lossy, stands_in=True),
    Inhibition(["misconfigured"], ["pause_storm"], reaches.cables_that_it_slows, stands_in=True),
    Inhibition(["pcie_degraded"], ["pause_storm"], reaches.cables_involved, stands_in=True),
    Inhibition(["misconfigured"], ["link_flapping", "link_down"], reaches.cables_that_cannot_train),
    Inhibition(["misconfigured"], ["ecn_ineffective", "congestion", "latency"], reaches.cables_without_ecn),
    Inhibition(["misconfigured"], ["retransmissions"], reaches.cables_that_it_makes_lose),
    Inhibition(_OUTAGES, ["retransmissions"], reaches.nowhere, Timing.AT_ONSET, evidence_of_all),
)
# A warning about the whole fleet lasts and is everywhere, so it cannot say why one host has these.
NOT_BY_A_FLEETS_WARNING = ("pause_storm", "retransmissions")


def in_order_of_diagnosis(kinds: Iterable[str], table: Sequence[Inhibition] = INHIBITIONS) -> Iterator[str]:
    """Causes before their symptoms, and otherwise as given. A cycle raises `graphlib.CycleError`."""
    causes: dict[str, set[str]] = {kind: set() for kind in kinds}
    for row in table:
        if unknown := {*row.causes, *row.symptoms} - causes.keys():
            raise ValueError(f"no detector is named {min(unknown)}")
        for symptom in row.symptoms if row.timing is not Timing.WRONG_ROOT else ():
            causes[symptom].update(row.causes)
    TopologicalSorter(causes).prepare()
    while causes:
        kind = next(kind for kind in causes if causes[kind].isdisjoint(causes))
        del causes[kind]
        yield kind


def inhibitions_by(scene: Scene, kind: str, fault: Fault) -> list[Inhibition]:
    """The rows by which this fault reaches others now."""
    return [row for row in INHIBITIONS if kind in row.causes and row.timing.holds(scene, fault)]


@cache
def is_graver(kind: str, other: str) -> bool:
    return any(row.timing is Timing.GRAVER and kind in row.causes and other in row.symptoms for row in INHIBITIONS)


@cache
def stands_in(kind: str, symptom: str) -> bool:
    return any(row.stands_in and kind in row.causes and symptom in row.symptoms for row in INHIBITIONS)


@cache
def family_of(kind: str) -> str:
    """The gravest of the kinds of which a place has one alert at a time."""
    return next((row.causes[0] for row in INHIBITIONS if is_graver(row.causes[0], kind)), kind)
