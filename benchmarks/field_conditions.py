"""The conditions that a field trial mixes, and which faults can be told apart under them."""

from collections.abc import Collection

import numpy as np

from sim_agents.quirks import Quirks
from sim_agents.workloads import WORKLOADS

# Each group gives a trial one of its conditions, or none. The numbers are their chances.
_GROUPS = (
    {"fast_cadence": 0.15, "slow_cadence": 0.25},
    {"hosts_alone": 0.15, "switches_alone": 0.15},
    {"wrong_plan": 0.2, "no_plan": 0.2, "no_topology": 0.15},
    {"estimated_clocks": 0.75, "wrong_clocks": 0.25},
    {"cached": 0.2},
    {"ber_since_clear": 0.2},
    {"thin_counters": 0.3},
    {"wide_ber": 0.6},
    {"warm_when_busy": 0.3},
    {"control_discards": 0.3},
    {"retransmissions": 0.5},
    {"sensor_error": 0.4},
    {"shared_modules": 0.3},
    {"link_retry": 0.25},
    {"overlapping": 0.25},
)
CONDITIONS = [name for group in _GROUPS for name in group]
_SCENARIO_KEYS = {
    "hosts_alone": {"reporting": "hosts"},
    "switches_alone": {"reporting": "switches"},
    "wrong_plan": {"topology": "wrong"},
    "no_plan": {"topology": "discovered"},
    "no_topology": {"topology": "none"},
    "estimated_clocks": {"clocks": "estimated"},
    "wrong_clocks": {"clocks": "wrong"},
    "sensor_error": {"sensor_error_db": 2.0},
} | {name: {name: True} for name in CONDITIONS if name in Quirks.model_fields}
_INTERVALS_S = {"fast_cadence": (1, 2, 2, 5, 5), "slow_cadence": (120, 300, 600)}
_USUAL_INTERVALS_S, _SCRAPES_PER_REFRESH = (10, 15, 30, 60), (1.5, 2, 3, 6)
_COUNTER_GROUPS = ("pause_time", "histogram", "corrected_bits", "optics", "priority_discards")
_LONGEST_REFRESH_S, _CHECKPOINTS_SHOW_UP_TO_S = 600, 20

NEEDS = {"bad_twin_module": "shared_modules", "dead_twin_module": "shared_modules", "silent_loss": "retransmissions"}
# With nothing to say which ports are joined, or which devices share a rack, these could not be known as one fault.
_NEEDS_TOPOLOGY = {
    *("damaged_fiber", "forwarded_crc", "slow_link", "narrow_link", "latency", "dead_twin_module", "line_card"),
    *("dead_switch", "rack_reboot", "rack_power", "late_agents", "cooling_failure"),
    *("stuck_switch_port", "deadlock", "oversubscription", "polarized_hash"),
}
_NEEDS_OPTICS = {"hot_module", "warm_module", "cooling_failure", "dim_light"}


def clash(conditions: Collection[str]) -> list[str]:
    """Conditions among these that rule each other out."""
    return next((both for group in _GROUPS if len(both := [name for name in group if name in conditions]) > 1), [])


def draw_conditions(rng: np.random.Generator) -> set[str]:
    drawn = set()
    for group in _GROUPS:
        index = np.searchsorted(np.cumsum(list(group.values())), rng.random())
        drawn.update(list(group)[index : index + 1])
    return drawn


def draw_settings(conditions: Collection[str], rng: np.random.Generator) -> dict:
    """The keys of a scenario under these conditions."""
    intervals = next((each for name, each in _INTERVALS_S.items() if name in conditions), _USUAL_INTERVALS_S)
    cached = "cached" in conditions
    interval_s = float(rng.choice([each for each in intervals if not cached or each < _LONGEST_REFRESH_S]))
    workloads = [name for name in WORKLOADS if name != "checkpoint" or interval_s <= _CHECKPOINTS_SHOW_UP_TO_S]
    settings = {
        "interval_s": interval_s,
        "workload": str(rng.choice(workloads)),
        "routing": str(rng.choice(["ecmp", "spray"])),
        "priority": int(rng.choice([3, 3, 4, 5])),
    }
    if cached:
        settings["refresh_s"] = min(_LONGEST_REFRESH_S, interval_s * float(rng.choice(_SCRAPES_PER_REFRESH)))
    if "thin_counters" in conditions:
        settings["without"] = sorted(rng.choice(_COUNTER_GROUPS, rng.integers(1, 4), replace=False).tolist())
    for name in conditions:
        settings |= _SCENARIO_KEYS.get(name, {})
    return settings


def is_fair(fault: str, conditions: Collection[str], without: Collection[str]) -> bool:
    """Whether the telemetry of such a site can say what and where this fault is."""
    if fault in NEEDS and NEEDS[fault] not in conditions:
        return False
    if fault == "swapped_cables":
        return {"wrong_plan", "no_plan", "no_topology"}.isdisjoint(conditions)
    if fault == "lossless_drops":
        return not ("priority_discards" in without and "switches_alone" in conditions)
    if fault == "forwarded_crc" and "link_retry" in conditions:
        return False  # the link mends its own errors, so hardly a bad frame is passed on
    if fault in _NEEDS_OPTICS and "optics" in without:
        return False
    return not (fault in _NEEDS_TOPOLOGY and "no_topology" in conditions)
