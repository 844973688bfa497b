"""The clean setting's trials: seeded, randomised faults on complete and exact telemetry."""

import numpy as np

from sim_agents.faults import FAULTS, congestion, pfc_off
from sim_agents.scenario import PlannedFault, Scenario
from sim_agents.simulation import Simulation
from sim_agents.workloads import WORKLOADS

LEAD_IN_S, ONSET_SPREAD_S, WATCH_S, DECAY_WATCH_S = 300.0, 240.0, 600.0, 1900.0
FAULTS_PER_TRIAL = 5
# The end of a fault can raise false alerts too.
REPAIRED_SHARE, REPAIRED_AFTER_S = 0.4, 420.0
FABRICS = ("rail-512", "fat-tree-512", "three-tier-512", "two-site-512", "infiniband-512", "rail-512-2to1")
# NVL72 racks do not come in 512s. Two of them have more ports than any fabric above.
_NVL72 = "nvl72-144"
PRESENT_FROM_THE_START = {"born_bad", "born_lossy", "saturated_counter"}
_LEFT_TO_RUN = PRESENT_FROM_THE_START | {"slow_decay", "rack_reboot"}
_NEEDS_ETHERNET = {name for name, fault in FAULTS.items() if "Ethernet" in fault.where}
_ON_TRAFFIC = {name for name, fault in FAULTS.items() if fault.__module__ in (congestion.__name__, pfc_off.__name__)}
# These change traffic or telemetry over a wide area, so that one could hide the symptoms of another.
WIDE = _ON_TRAFFIC | {"dead_switch", "rack_reboot", "cooling_failure", "forwarded_crc"}
WIDE |= {"bad_batch", "silent_loss", "line_card", "rack_power", "late_agents", "sluggish_nic"}
_ONE_FABRIC = {"bad_nvlink": _NVL72, "saturated_counter": "infiniband-512"}
# Healthy, though some links run hot and pause: a few large flows on each leaf's uplinks, and fabrics without ECN.
_UNEVEN = (
    {"fabric": "fat-tree-512-4to1", "workload": "allreduce", "routing": "ecmp", "one_connection": True},
    {
        "fabric": "fat-tree-512-4to1",
        "workload": "allreduce",
        "routing": "ecmp",
        "one_connection": True,
        "pfc_only": True,
    },
    {"fabric": "rail-512", "workload": "moe", "routing": "ecmp", "pfc_only": True},
)
ALERTING = [name for name, fault in FAULTS.items() if fault.kinds and not (fault.field_only or fault.needs_settings)]


def fault_scenarios(first_seed: int, count: int, names: list[str]) -> list[Scenario]:
    """Every name comes up equally often. A trial has one wide fault at most, or two storms at once."""
    rng = np.random.default_rng(first_seed)
    waiting = [str(name) for name in rng.permutation(np.resize(names, count))]
    waiting.sort(key=lambda name: name not in WIDE)
    scenarios: list[Scenario] = []
    while waiting:
        group = [waiting.pop(0)]
        if group == ["stuck_nic"] and "stuck_nic" in waiting and rng.random() < 0.3:
            group.append(waiting.pop(waiting.index("stuck_nic")))
        # Spread the narrow faults over the trials that the wide ones need anyway.
        wide = sum(name in WIDE for name in waiting)
        room = min(FAULTS_PER_TRIAL, len(group) + -(-(len(waiting) - wide) // (wide + 1)))
        for name in list(waiting):
            if len(group) < room and name not in WIDE and name not in group and _fabrics([*group, name]):
                group.append(waiting.pop(waiting.index(name)))
        scenarios.append(_scenario(first_seed + len(scenarios), group))
    return scenarios


def healthy_scenarios(first_seed: int, port_days: float) -> list[Scenario]:
    """Each workload on each fabric that is sized for it, for the same number of port-days."""
    pairs = [(fabric, workload) for fabric in (*FABRICS[:5], _NVL72) for workload in WORKLOADS]
    pairs += [("rail-512-8to1", "allreduce"), ("rail-512-8to1", "allgather")]
    runs: list[dict] = [*({"fabric": fabric, "workload": workload} for fabric, workload in pairs), *_UNEVEN]
    scenarios = []
    for seed, run in enumerate(runs if port_days else [], first_seed):
        ports = 2 * len(Simulation(run["fabric"]).topology.links)
        duration_s = port_days / len(runs) / ports * 86400
        scenarios.append(
            Scenario(seed=seed, duration_s=duration_s, **clean_settings(np.random.default_rng(seed)) | run)
        )
    return scenarios


def _fabrics(names: list[str]) -> list[str]:
    required = {_ONE_FABRIC[name] for name in names if name in _ONE_FABRIC}
    ethernet = not _NEEDS_ETHERNET.isdisjoint(names)
    usable = [] if len(required) > 1 else list(required or FABRICS)
    if _NVL72 in usable and not WIDE.isdisjoint(names):
        return []  # keep all else on 512 GPUs
    return [fabric for fabric in usable if not (ethernet and fabric.startswith("infiniband"))]


def clean_settings(rng: np.random.Generator) -> dict:
    return {
        "workload": str(rng.choice(list(WORKLOADS))),
        "routing": str(rng.choice(["ecmp", "spray"])),
        "interval_s": float(rng.choice([5, 10, 10, 15, 20, 30])),
        "priority": int(rng.choice([3, 3, 4, 5])),
        "without": [group for group in ("pause_time", "histogram", "corrected_bits") if rng.random() < 0.2],
    }


def _scenario(seed: int, names: list[str]) -> Scenario:
    rng = np.random.default_rng(seed)
    faults = [
        PlannedFault(
            fault=name,
            severity=rng.random(),
            at_s=0 if name in PRESENT_FROM_THE_START else LEAD_IN_S + ONSET_SPREAD_S * rng.random(),
            for_s=REPAIRED_AFTER_S if rng.random() < REPAIRED_SHARE and name not in _LEFT_TO_RUN else None,
        )
        for name in names
    ]
    ends = [max(LEAD_IN_S, each.at_s) + (DECAY_WATCH_S if each.fault == "slow_decay" else WATCH_S) for each in faults]
    fabric = str(rng.choice(_fabrics(names)))
    return Scenario(fabric=fabric, seed=seed, duration_s=max(ends), faults=faults, **clean_settings(rng))
