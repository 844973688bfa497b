"""Every detector. Causes come before their symptoms, and within a family the graver kind comes first."""

from collections.abc import Mapping
from typing import Any

from collector.detect.bad_link import BadLink
from collector.detect.congestion import Congestion
from collector.detect.counter_saturated import CounterSaturated
from collector.detect.device_down import DeviceDown
from collector.detect.device_silent import DeviceSilent
from collector.detect.ecn_ineffective import EcnIneffective
from collector.detect.latency import Latency
from collector.detect.link_degrading import LinkDegrading
from collector.detect.link_down import LinkDown
from collector.detect.link_flapping import LinkFlapping
from collector.detect.lossless_drops import LosslessDrops
from collector.detect.miswired import Miswired
from collector.detect.overheating import Overheating
from collector.detect.pause_storm import PauseStorm
from collector.detect.pfc_deadlock import PfcDeadlock
from collector.detect.shard_lost import ShardLost
from collector.detect.speed_mismatch import SpeedMismatch
from collector.detect.uplink_imbalance import UplinkImbalance
from collector.diagnose.detector import Detector
from collector.tuning import Tuning

DETECTORS: tuple[type[Detector[Any]], ...] = (
    ShardLost,
    DeviceDown,
    DeviceSilent,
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
    Latency,
    CounterSaturated,
)
KINDS = tuple(detector.name for detector in DETECTORS)


def build_detectors(settings: Mapping[str, Tuning] | None = None) -> dict[str, Detector[Any]]:
    return {each.name: each((settings or {}).get(each.name) or each.settings_type()) for each in DETECTORS}
