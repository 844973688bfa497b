"""One run of the simulator, watched by the engine and by fixed rules side by side."""

import time
from dataclasses import dataclass

import numpy as np

from benchmarks.fault_trials import WIDE
from benchmarks.fixed_host_rules import FixedHostRules
from benchmarks.fixed_rules import FixedRules
from benchmarks.scoring import Injected, Raised
from benchmarks.traces import Trace
from collector.engine import Engine
from collector.model.alert import Alert
from sim_agents.faults import Fault, Truth
from sim_agents.faults.host_base import HostFault
from sim_agents.faults.unnoticed import BadBatch
from sim_agents.scenario import Scenario


@dataclass(slots=True)
class Outcome:
    scenario: Scenario
    conditions: tuple[str, ...]
    port_days: float
    healthy: bool
    faults: list[Injected]
    engine: list[Raised]
    rules: list[Raised]
    cpu_s: float


def run_trial(scenario: Scenario, conditions: tuple[str, ...] | None = None) -> Outcome:
    """A field trial has `conditions`, and its faults are judged by what its reports show of them."""
    began = time.process_time()
    simulation = scenario.simulation()
    faults = [fault for fault in simulation.faults if fault.kinds]
    in_counters = [fault for fault in faults if conditions is not None and not fault.needs_settings]
    traces = {fault: Trace(fault, simulation, scenario) for fault in in_counters}
    of_hosts = [fault for fault in simulation.faults if isinstance(fault, HostFault)]
    reboots = [Injected("reboot", min(each.places)[0], each) for fault in of_hosts for each in fault.reboots()]
    engine, rules = Engine(topology=simulation.plan), FixedRules(simulation.plan)
    host_rules = FixedHostRules(simulation)
    raised: dict[str, Raised] = {}
    first_losses: dict[Fault, float] = {}
    while simulation.now - simulation.start < (scenario.duration_s or 0):
        reports = simulation.step()
        for trace in traces.values():
            trace.watch(reports)
        rules.step(reports, simulation.now)
        host_rules.step(reports, simulation.now)
        _note(raised, engine.step(reports, simulation.now), simulation.now)
        lost = simulation.last.rises["fec_uncorrectable_codewords"]
        for fault in faults:
            if fault.onset < simulation.now and lost[fault.port]:
                first_losses.setdefault(fault, simulation.now)
    _note(raised, engine.finish(), simulation.now)

    injected = [_injected(fault, traces.get(fault), first_losses.get(fault)) for fault in faults] + reboots
    if simulation.misplanned:
        # The cables are right and the plan is not, but nobody can know that. To say so once is fair.
        truth = Truth(("miswired",), frozenset(simulation.misplanned), None, simulation.start, borderline=True)
        injected.append(Injected("wrong_plan", str(min(simulation.misplanned)), truth))
    ports = np.count_nonzero(simulation.network.cabled & simulation.reporting)
    port_days = float(ports * (simulation.now - simulation.start) / 86400)
    alerts, cpu_s = list(raised.values()), time.process_time() - began
    by_rules = rules.raised + host_rules.raised
    return Outcome(scenario, conditions or (), port_days, not faults, injected, alerts, by_rules, cpu_s)


def _note(raised: dict[str, Raised], changed: list[Alert], now: float) -> None:
    for alert in changed:
        # Delay runs to the step that gave the alert out, whatever time the alert itself claims.
        first = Raised(alert.kind, alert.device, alert.port, now, alert.cause, alert.incident_id)
        known = raised.get(alert.id, first)
        raised[alert.id] = known._replace(
            cause=alert.cause,
            incident=alert.incident_id,
            critical=known.critical or alert.severity == "critical",
            affected=known.affected | set(alert.affected),
        )


def _injected(fault: Fault, trace: Trace | None, first_loss: float | None) -> Injected:
    ends = fault.network.ends
    return Injected(
        fault.name,
        fault.location,
        trace.fair_truth() if trace else fault.truth,
        frozenset(ends[port] for port in fault.network.peer[fault.ports()]),
        fault.name in WIDE or fault.needs_settings,
        first_loss,
        parts=frozenset(ends[port] for port in fault.ports() if isinstance(fault, BadBatch)),
        traceless=bool(trace and not trace.found and not fault.borderline),
    )
