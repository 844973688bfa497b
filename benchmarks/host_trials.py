"""Trials of settings, adapters and managers. Each has one fault, among things that only look like one."""

from collections.abc import Collection

import numpy as np

from benchmarks.fault_trials import REPAIRED_SHARE, clean_settings
from benchmarks.field_conditions import draw_conditions, draw_settings
from benchmarks.field_trials import Pace, Trial, network_of, suitable_fabrics
from sim_agents.faults import FAULTS
from sim_agents.faults.harmless_hosts import UPGRADE_S
from sim_agents.faults.host_base import HostFault
from sim_agents.scenario import PlannedFault, Scenario

_OF_HOSTS = {name: fault for name, fault in FAULTS.items() if issubclass(fault, HostFault)}
HOST_FAULTS = [name for name, fault in _OF_HOSTS.items() if fault.kinds]
_FABRICS = ("rail-128", "fat-tree-128", "three-tier-128", "infiniband-128")
_NVL72 = "nvl72-144"
_CLEAN_FABRIC = {"small_mtu_on_many": "rail-2048", "nvlink_error": _NVL72}
_UPGRADED_FABRICS = ("rail-128", "infiniband-128", _NVL72)
# These keep a trial to some seconds.
_LARGE_INTERVAL_S, _SHORTEST_UPGRADE_INTERVAL_S = 120.0, 30.0
_SHORTEST_INTERVAL_S = {False: 10.0, True: 5.0}  # in the clean setting, and in the field
_SORTS_OF_HOST = ("storage_adapters", "two_generations", "virtual_machines")
_HARMLESS = ("application_xids", "kernel_chatter", "few_pcie_errors")
_LEFT_TO_RUN = {"adapter_lost_in_reboot", "probe_failed", "manager_failover"}
# The conditions under which nobody states what is wrong, or nothing says which ports to compare.
_HIDDEN_BY = {
    "switch_pfc_off": {"hosts_alone", "no_topology"},
    "switch_mtu": {"hosts_alone", "no_topology"},
    "leaf_dscp_map": {"hosts_alone", "switches_alone", "no_topology"},
    "two_masters": {"switches_alone", "no_topology"},
}
_ATTEMPTS = 50


def host_fault_trials(
    first_seed: int, count: int, names: list[str], in_field: bool, only: Collection[str] | None = None
) -> list[Trial]:
    """Every name comes up equally often. Given `only` these conditions, a fault that they would hide is left out."""
    trials = []
    for seed, name in enumerate(map(str, np.resize(names, count) if names else ()), first_seed):
        rng = np.random.default_rng([seed, 3, in_field])
        fabrics = [each for each in _FABRICS if FAULTS[name].sites(network_of(each)).any()] or [_NVL72]
        if not in_field and name in _CLEAN_FABRIC:
            fabrics = [_CLEAN_FABRIC[name]]
        if site := _draw_site(rng, fabrics, in_field, only, _HIDDEN_BY.get(name, {"switches_alone"})):
            trials.append(_with_fault(name, site[0] | {"seed": seed}, site[1], rng))
    return trials


def look_alike_trials(first_seed: int, in_field: bool, only: Collection[str] | None = None) -> list[Trial]:
    """Each fabric goes through a rolling upgrade, with every sort of host and every harmless event."""
    trials = []
    for seed, fabric in enumerate(_UPGRADED_FABRICS, first_seed):
        rng = np.random.default_rng([seed, 4, in_field])
        if site := _draw_site(rng, [fabric], in_field, only, {"switches_alone", "fast_cadence"}):
            settings = site[0] | dict.fromkeys(_SORTS_OF_HOST, True)
            settings["interval_s"] = max(settings["interval_s"], _SHORTEST_UPGRADE_INTERVAL_S)
            pace = Pace.of(settings := _with_refresh(settings))
            faults = [*_harmless(rng), PlannedFault(fault="rolling_upgrade", at_s=pace.lead_in_s)]
            duration_s = pace.lead_in_s + UPGRADE_S + pace.watch_s
            trials.append(Trial(Scenario(**settings, seed=seed, duration_s=duration_s, faults=faults), site[1]))
    return trials


def _draw_site(
    rng: np.random.Generator, fabrics: list[str], in_field: bool, only: Collection[str] | None, ruled_out: set[str]
) -> tuple[dict, tuple[str, ...]] | None:
    for _ in range(_ATTEMPTS):
        conditions = set(draw_conditions(rng) if only is None else only) - {"overlapping"} if in_field else set()
        if conditions & ruled_out or not (suitable := suitable_fabrics(fabrics, conditions)):
            continue
        settings = draw_settings(conditions, rng) if in_field else clean_settings(rng) | {"retransmissions": True}
        settings |= {"fabric": str(rng.choice(suitable)), "settings": True}
        settings |= {sort: bool(rng.random() < 0.5) for sort in _SORTS_OF_HOST}
        settings["interval_s"] = max(settings["interval_s"], _SHORTEST_INTERVAL_S[in_field])
        if settings["fabric"] not in _FABRICS:
            settings["interval_s"] = max(settings["interval_s"], _LARGE_INTERVAL_S)
        if settings["fabric"] in _FABRICS or "fast_cadence" not in conditions:
            return _with_refresh(settings), tuple(sorted(conditions))
    return None


def _with_refresh(settings: dict) -> dict:
    """A cache is not refreshed more often than it is read."""
    refresh_s = settings.get("refresh_s")
    return settings | {"refresh_s": refresh_s and max(refresh_s, settings["interval_s"])}


def _harmless(rng: np.random.Generator) -> list[PlannedFault]:
    return [PlannedFault(fault=name, severity=round(rng.random(), 3)) for name in _HARMLESS]


def _with_fault(name: str, settings: dict, conditions: tuple[str, ...], rng: np.random.Generator) -> Trial:
    pace, is_old = Pace.of(settings), _OF_HOSTS[name].from_the_start
    pace = pace._replace(lead_in_s=pace.lead_in_s / 2)  # no baseline has to be learnt
    is_repaired = rng.random() < REPAIRED_SHARE and not is_old and name not in _LEFT_TO_RUN
    fault = PlannedFault(
        fault=name,
        severity=round(rng.random(), 3),
        at_s=0 if is_old else round(pace.lead_in_s + pace.spread_s * rng.random()),
        for_s=round(0.7 * pace.watch_s) if is_repaired else None,
    )
    scenario = Scenario(**settings, duration_s=fault.at_s + pace.watch_s, faults=[fault, *_harmless(rng)])
    return Trial(scenario, conditions)
