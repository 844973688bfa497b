"""Trials under a site's conditions: which faults meet which conditions, where, and for how long."""

import math
from collections.abc import Collection
from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks import fault_trials
from benchmarks.fault_trials import FAULTS_PER_TRIAL, REPAIRED_SHARE, WIDE
from benchmarks.field_conditions import NEEDS, draw_conditions, draw_settings, is_fair
from collector.model.arrays import Bools
from sim_agents.fabrics import build_fabric
from sim_agents.faults import FAULTS
from sim_agents.network import Network
from sim_agents.scenario import PlannedFault, Scenario

FIELD_FAULTS = [name for name, fault in FAULTS.items() if fault.kinds and not fault.needs_settings]
_FABRICS = ("small", "small", "rail-128", "fat-tree-128", "three-tier-128", "two-site-128", "infiniband-128")
_LARGE_FABRICS = ("rail-512", "fat-tree-512", "three-tier-512", "infiniband-512")
_NVL72 = "nvl72-144"
_HOUR_S = 3600.0
_LONG_WATCH_S = {
    "slow_decay": fault_trials.DECAY_WATCH_S,
    "slow_flaps": 8 * _HOUR_S,
    "error_bursts": 8 * _HOUR_S,
    "decay_over_days": 74 * _HOUR_S,
}
_FROM_THE_START = {*fault_trials.PRESENT_FROM_THE_START, "bad_batch", "dim_light", "narrow_link"}
_OUTAGES_IN_A_ROW = {"rack_reboot": 1, "late_agents": 2}
_WHOLE_DEVICE = {"silent_agent", "swapped_cables"}
_NEEDS_TRAFFIC = WIDE | {"error_bursts", "burst_errors"}
# These show at the far end of a cable too, so their own device need not report.
_SEEN_FROM_AFAR = {"stuck_nic", "slow_nic", "watchdog_storm", "dead_switch", "rack_reboot", "line_card"}
# A step costs about as much as 700 ports do, whatever the fabric. This keeps a trial to some seconds.
_STEP_IN_PORTS, _MOST_PORT_STEPS = 700, 600_000
_ATTEMPTS, _NEIGHBOURING_PORTS = 200, 3
_SMALL_HEALTHY, _SMALL_HEALTHY_STEPS = 20, 120
_LARGE_HEALTHY, _LARGE_HEALTHY_STEPS, _LARGE_HEALTHY_INTERVAL_S = 4, 2000, 300.0


class Trial(NamedTuple):
    scenario: Scenario
    conditions: tuple[str, ...]


class Pace(NamedTuple):
    """A trial's times, which stretch with the time between fresh readings."""

    lead_in_s: float
    spread_s: float
    watch_s: float
    outage_s: float

    @classmethod
    def of(cls, settings: dict) -> "Pace":
        cadence_s = settings.get("refresh_s") or settings["interval_s"]
        if settings["interval_s"] < 5:
            return cls(150, 30, 420, 180)
        return cls(max(300, 12 * cadence_s), 4 * cadence_s, max(600, 20 * cadence_s), max(240, 6 * cadence_s))

    def duration_s(self, fault: str) -> float:
        return self.lead_in_s + self.spread_s + max(self.watch_s, _LONG_WATCH_S.get(fault, 0))


def field_fault_trials(
    first_seed: int, count: int, names: list[str], only: Collection[str] | None = None
) -> list[Trial]:
    """Every name comes up equally often. Given `only` these conditions, a fault that they would hide is left out."""
    rng = np.random.default_rng([first_seed, 1])
    waiting = [str(name) for name in rng.permutation(np.resize(rng.permutation(names), count))]
    waiting.sort(key=lambda name: (-_LONG_WATCH_S.get(name, 0), name not in WIDE))
    trials: list[Trial] = []
    while waiting:
        first = waiting.pop(0)
        draft = _open_draft(first, first_seed + len(trials), only, rng)
        if draft is None:
            waiting = [name for name in waiting if name != first]
            continue
        # Spread the narrow faults over the trials that the wide ones need anyway.
        wide = sum(name in WIDE for name in waiting)
        room = min(FAULTS_PER_TRIAL, 1 + max(2 * draft.overlapping, (len(waiting) - wide) // (wide + 1)))
        # A link that is slow for its own reasons must not hide behind congestion elsewhere.
        beside_congestion = {"latency"} if first == "incast" else set()
        for name in list(waiting):
            if len(draft.faults) < room and name not in WIDE - beside_congestion and draft.add(name):
                waiting.remove(name)
        trials.append(draft.trial())
    return trials


def field_healthy_trials(first_seed: int, port_days: float, only: Collection[str] | None = None) -> list[Trial]:
    """Many small fabrics meet every condition. A few large ones, sampled slowly, make up the port-days."""
    if not port_days:
        return []
    rng = np.random.default_rng([first_seed, 2])
    small, large = [], []
    for index in range(_SMALL_HEALTHY + _LARGE_HEALTHY):
        conditions = set(draw_conditions(rng) if only is None else only) - {"overlapping"}
        drawn, fabrics = (small, _FABRICS) if index < _SMALL_HEALTHY else (large, _LARGE_FABRICS)
        slowed = drawn is large and only is None
        if slowed:
            conditions = conditions - {"fast_cadence", "cached"} | {"slow_cadence"}
        settings = draw_settings(conditions, rng)
        if slowed:
            settings["interval_s"] = max(settings["interval_s"], _LARGE_HEALTHY_INTERVAL_S)
        settings |= {"fabric": str(rng.choice(suitable_fabrics(fabrics, conditions))), "seed": first_seed + index}
        drawn.append((settings, conditions))
    small_rate, large_rate = (sum(_port_days_per_step(settings) for settings, _ in each) for each in (small, large))
    small_steps = min(_SMALL_HEALTHY_STEPS, math.ceil(port_days / (small_rate + large_rate)))
    large_steps = min(_LARGE_HEALTHY_STEPS, math.ceil((port_days - small_steps * small_rate) / large_rate))
    return [_healthy(*each, small_steps) for each in small] + [_healthy(*each, max(1, large_steps)) for each in large]


def _port_days_per_step(settings: dict) -> float:
    network = network_of(settings["fabric"])
    watched = network.cabled & network.on_devices(settings.get("reporting", "all"))
    return np.count_nonzero(watched) * settings["interval_s"] / 86400


def _healthy(settings: dict, conditions: set[str], steps: int) -> Trial:
    duration_s = steps * settings["interval_s"]
    idle = [PlannedFault(fault="idle_job", at_s=round(at * duration_s), for_s=duration_s / 4) for at in (0, 0.6)]
    scenario = Scenario(**settings, duration_s=duration_s, faults=idle if "warm_when_busy" in conditions else [])
    return Trial(scenario, tuple(sorted(conditions)))


@cache
def network_of(fabric: str) -> Network:
    return Network(build_fabric(fabric), shared_modules=True)


def suitable_fabrics(fabrics: Collection[str], conditions: Collection[str]) -> list[str]:
    return [name for name in fabrics if "link_retry" not in conditions or name.startswith("infiniband")]


def _visible_sites(name: str, network: Network, settings: dict) -> Bools:
    seen = network.on_devices(settings.get("reporting", "all"))
    if name in _SEEN_FROM_AFAR:
        seen = seen | seen[network.peer]
    if name == "stuck_switch_port" and settings.get("reporting") == "hosts":
        seen = network.leaf_uplink[network.peer]  # it blocks a leaf, which then pauses its hosts
    return FAULTS[name].sites(network) & seen


def _open_draft(name: str, seed: int, only: Collection[str] | None, rng: np.random.Generator) -> "_Draft | None":
    """Draws conditions until the fault can be seen under them, at a bearable cost."""
    fabrics = [each for each in _FABRICS if FAULTS[name].sites(network_of(each)).any()] or [_NVL72]
    for _ in range(_ATTEMPTS):
        conditions = set(draw_conditions(rng) if only is None else only) | ({NEEDS[name]} if name in NEEDS else set())
        settings = draw_settings(conditions, rng)
        steps = Pace.of(settings).duration_s(name) / settings["interval_s"]
        affordable = [
            each
            for each in suitable_fabrics(fabrics, conditions)
            if steps * (_STEP_IN_PORTS + network_of(each).size) <= _MOST_PORT_STEPS
            and _visible_sites(name, network_of(each), settings).any()
        ]
        if affordable and is_fair(name, conditions, settings.get("without", ())):
            draft = _Draft(settings | {"fabric": str(rng.choice(affordable)), "seed": seed}, conditions, rng)
            if draft.add(name):
                return draft
    return None


class _Draft:
    """A trial that is being filled. It injects each fault into a copy of the fabric, to learn what room is left."""

    def __init__(self, settings: dict, conditions: set[str], rng: np.random.Generator) -> None:
        self._settings, self._conditions, self._rng = settings, conditions, rng
        self._pace = Pace.of(settings)
        self.overlapping = "overlapping" in conditions
        self.faults: list[PlannedFault] = []
        self._copy = Scenario(**settings).simulation()
        self._network = network = self._copy.network
        self._copy.step()
        sending = self._copy.last.rises["tx_bytes"] > 0
        self._busy = sending & sending[network.peer]
        self._taken = np.array([end in self._copy.misplanned for end in network.ends])
        self._first_onset_s = self._onset_s()

    def add(self, name: str) -> bool:
        fair = is_fair(name, self._conditions, self._settings.get("without", ()))
        if not fair or any(self._confusable(name, each.fault) for each in self.faults):
            return False
        if not (sites := self._sites(name)).any():
            return False
        device, port = self._network.ends[self._rng.choice(np.flatnonzero(sites))]
        at_s = self._first_onset_s if self.overlapping else self._onset_s()
        planned = PlannedFault(
            fault=name,
            device=device,
            port=port,
            severity=round(self._rng.random(), 3),
            at_s=0 if name in _FROM_THE_START else at_s,
            for_s=self._lasts_s(name),
        )
        fault = self._copy.inject(name, device, port, severity=planned.severity)
        self._taken[self._network.both_ends(fault.ports())] = True
        self.faults.append(planned)
        return True

    def trial(self) -> Trial:
        duration_s = max(self._pace.duration_s(each.fault) for each in self.faults)
        conditions = self._conditions - ({"overlapping"} if len(self.faults) < 2 else set())
        faults = list(self.faults)
        if "warm_when_busy" in conditions:
            faults.append(PlannedFault(fault="idle_job", for_s=round(0.6 * self._pace.lead_in_s)))
        return Trial(Scenario(**self._settings, duration_s=duration_s, faults=faults), tuple(sorted(conditions)))

    def _onset_s(self) -> float:
        return round(self._pace.lead_in_s + self._pace.spread_s * self._rng.random())

    def _lasts_s(self, name: str) -> float | None:
        if name in _OUTAGES_IN_A_ROW:
            return _OUTAGES_IN_A_ROW[name] * self._pace.outage_s
        repaired = self._rng.random() < REPAIRED_SHARE and name not in _FROM_THE_START and name not in _LONG_WATCH_S
        return round(0.7 * self._pace.watch_s) if repaired else None

    def _confusable(self, one: str, other: str) -> bool:
        """Two of a sort that start together on one switch would rightly be taken for one fault of a shared part."""
        kinds, others = ({kind.replace("link_degrading", "bad_link") for kind in FAULTS[n].kinds} for n in (one, other))
        together = self.overlapping or "bad_batch" in (one, other) or "cooling_failure" in (one, other)
        return one == other or (together and not kinds.isdisjoint(others))

    def _sites(self, name: str) -> Bools:
        network = self._network
        crowded = np.convolve(self._taken, np.ones(2 * _NEIGHBOURING_PORTS + 1), "same") > 0
        sites = _visible_sites(name, network, self._settings) & ~crowded & ~crowded[network.peer]
        if name in _NEEDS_TRAFFIC:
            sites &= self._busy
        touched = np.isin(network.device, network.device[self._taken])
        if name in _WHOLE_DEVICE:
            sites &= ~touched
        if self.overlapping and self.faults:
            first = self._copy.faults[0]
            switch = network.device[first.port if network.on_switch[first.port] else first.peer]
            return sites & ((network.device == switch) | (network.device[network.peer] == switch))
        apart = sites & ~touched & ~touched[network.peer]
        return apart if apart.any() and self.faults else sites
