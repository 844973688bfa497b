"""Every detector. Where `alerts/inhibition.py` leaves their order open, they are diagnosed in this one."""

from collections.abc import Mapping
from typing import Any

from collector.engine.detectors.adapter_fault import AdapterFault
from collector.engine.detectors.adapter_missing import AdapterMissing
from collector.engine.detectors.bad_link import BadLink
from collector.engine.detectors.base import Detector
from collector.engine.detectors.congestion import Congestion
from collector.engine.detectors.counter_saturated import CounterSaturated
from collector.engine.detectors.device_down import DeviceDown
from collector.engine.detectors.device_silent import DeviceSilent
from collector.engine.detectors.ecn_ineffective import EcnIneffective
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.latency import Latency
from collector.engine.detectors.link_degrading import LinkDegrading
from collector.engine.detectors.link_down import LinkDown
from collector.engine.detectors.link_flapping import LinkFlapping
from collector.engine.detectors.lossless_drops import LosslessDrops
from collector.engine.detectors.misconfigured import Misconfigured
from collector.engine.detectors.miswired import Miswired
from collector.engine.detectors.nvlink_fabric import NvlinkFabric
from collector.engine.detectors.overheating import Overheating
from collector.engine.detectors.pause_storm import PauseStorm
from collector.engine.detectors.pcie_degraded import PcieDegraded
from collector.engine.detectors.pfc_deadlock import PfcDeadlock
from collector.engine.detectors.probe_loss import ProbeLoss
from collector.engine.detectors.retransmissions import Retransmissions
from collector.engine.detectors.shard_lost import ShardLost
from collector.engine.detectors.speed_mismatch import SpeedMismatch
from collector.engine.detectors.subnet_manager import SubnetManager
from collector.engine.detectors.uplink_imbalance import UplinkImbalance
from collector.engine.tuning import Tuning
from collector.model.alert import Alert
from collector.model.lateness import DEFAULT_SILENCE, SilenceLimit

DETECTORS: tuple[type[Detector[Any]], ...] = (
    ShardLost,
    DeviceDown,
    DeviceSilent,
    AdapterFault,
    AdapterMissing,
    PcieDegraded,
    NvlinkFabric,
    SubnetManager,
    Overheating,
    PfcDeadlock,
    PauseStorm,
    Miswired,
    LinkFlapping,
    LinkDown,
    BadLink,
    SpeedMismatch,
    LinkDegrading,
    EcnIneffective,
    UplinkImbalance,
    Congestion,
    LosslessDrops,
    ProbeLoss,
    Retransmissions,
    Latency,
    CounterSaturated,
    Misconfigured,
)
KINDS = tuple(detector.name for detector in DETECTORS)


def implications(kind: str) -> Implications:
    """A stored alert may be of a kind that this release does not know."""
    return next((detector.implies for detector in DETECTORS if detector.name == kind), Implications())


def fails_cable(alert: Alert) -> bool:
    return implications(alert.kind).given(alert.cause).fails_cable


def build_detectors(settings: Mapping[str, Tuning] | None = None) -> dict[str, Detector[Any]]:
    return {each.name: each((settings or {}).get(each.name) or each.settings_type()) for each in DETECTORS}


def silence_limit(settings: Mapping[str, Tuning] | None) -> SilenceLimit:
    given: Any = (settings or {}).get(DeviceSilent.name)
    return SilenceLimit(given.intervals, given.at_least_s) if given else DEFAULT_SILENCE
