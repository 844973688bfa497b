import pytest

from benchmarks.accuracy_report import Judged
from benchmarks.fault_trials import ALERTING
from benchmarks.field_trials import FIELD_FAULTS
from benchmarks.host_trials import HOST_FAULTS, host_fault_trials, look_alike_trials
from benchmarks.trial_run import run_trial
from collector.engine import Engine
from collector.model.device_settings import checked_setting
from collector.model.errors import InputError
from collector.sources.saved.steps import read_steps
from sim_agents.export import write_recording
from sim_agents.live import LiveFabric
from sim_agents.quirks import Quirks
from sim_agents.scenario import Scenario
from sim_agents.simulation import Simulation

MIXED = {"storage_adapters": True, "two_generations": True, "virtual_machines": True}


def fleet(fabric="small", interval_s=10, **quirks):
    return Simulation(fabric, "moe", interval_s=interval_s, nuisances=False, quirks=Quirks(settings=True, **quirks))


def reports_of(simulation, steps=1):
    return {each.declaration.device: each for _ in range(steps) for each in simulation.step()}


def alerts_of(simulation, seconds):
    engine, alerts = Engine(topology=simulation.plan), {}
    while simulation.now < simulation.start + seconds:
        alerts |= {alert.id: alert for alert in engine.step(simulation.step(), simulation.now)}
    return list(alerts.values())


def test_settings_are_valid_and_stay_one_object_until_they_change():
    simulation = fleet(**MIXED)
    simulation.inject("small_mtu", "gpu002", "mlx5_1", after_s=10)
    first, later = reports_of(simulation), reports_of(simulation, 6)
    stated = {(name, text) for each in first.values() for (_, name), text in each.facts.settings.items()}
    assert all(checked_setting(name, text) == text for name, text in stated)
    assert [device for device in first if first[device].facts is not later[device].facts] == ["gpu002"]
    assert (first["leaf01"].facts.events, later["gpu002"].facts.settings["mlx5_1", "mtu"]) == (None, "1500")


def test_a_dead_adapter_is_logged_its_link_drops_and_its_peers_retry():
    simulation = fleet(retransmissions=True)
    fault = simulation.inject("adapter_off_bus", "gpu002", "mlx5_1")
    report = reports_of(simulation)["gpu002"]
    assert report.port_values(1) == {"oper_up": 0, "adapter_missing": 1}
    assert [(each.kind, each.port) for each in report.facts.events[-2:]] == [
        ("pcie_uncorrectable", ""),
        ("adapter_unreachable", "mlx5_1"),
    ]
    assert not simulation.last.levels["oper_up"][fault.peer] and (simulation.last.rises["ack_timeouts"] >= 20).sum() > 1


def test_a_reboot_starts_a_new_log_without_the_adapter_that_is_gone():
    simulation = fleet(interval_s=120)
    simulation.inject("adapter_lost_in_reboot", "gpu002", "mlx5_1", after_s=120)
    before, after = reports_of(simulation)["gpu002"], reports_of(simulation, 3)["gpu002"]
    assert [port.name for port in after.declaration.ports] == ["mlx5_0", "mlx5_2", "mlx5_3"]
    assert {each.port for each in after.facts.events} == {"mlx5_0", "mlx5_2", "mlx5_3"}
    assert {each.id for each in before.facts.events}.isdisjoint(each.id for each in after.facts.events)


def test_a_fault_of_a_host_needs_settings_and_bare_metal():
    with pytest.raises(InputError, match="needs the quirk `settings`"):
        Simulation("small").inject("small_mtu")
    with pytest.raises(InputError, match="gpu008 is a virtual machine"):
        fleet(virtual_machines=True).inject("acs_on", "gpu008")
    assert Scenario(fabric="small", faults=[{"fault": "small_mtu"}]).simulation().step()[0].facts


def test_a_live_agent_times_its_log_by_its_own_clock():
    simulation, sent = Simulation("small", quirks=Quirks(settings=True), seed=2), []
    host = next(name for name, skew in simulation.clock_skew_s.items() if abs(skew) > 10 and "gpu" in name)
    simulation.inject("firmware_hang", host)
    live = LiveFabric(simulation, ["127.0.0.1:1"], streamed=[host])  # it is never run, so nothing connects
    live.clients[host].submit = sent.append
    live.step()
    live.step()
    assert sent[0].time - sent[0].facts.events[-1].time == pytest.approx(1) and sent[0].facts is sent[-1].facts


def test_the_trials_of_hosts_are_apart_from_the_others():
    assert set(HOST_FAULTS).isdisjoint([*ALERTING, *FIELD_FAULTS])
    for in_field in (False, True):
        trials = host_fault_trials(1, len(HOST_FAULTS), HOST_FAULTS, in_field)
        assert [each.scenario.faults[0].fault for each in trials] == HOST_FAULTS
    assert not host_fault_trials(1, 1, ["switch_mtu"], True, {"hosts_alone"})


@pytest.mark.slow
def test_a_recording_holds_the_settings_and_the_log(tmp_path):
    simulations = [fleet(**MIXED), fleet(**MIXED)]
    for each in simulations:
        each.inject("firmware_hang", "gpu002", "mlx5_1")
    write_recording(simulations[0], tmp_path / "run.parquet", 10)
    recorded = {
        each.declaration.device: each.facts for step in read_steps([tmp_path / "run.parquet"]) for each in step.reports
    }
    stated = reports_of(simulations[1])["gpu002"].facts
    assert recorded["gpu002"].settings == stated.settings and set(recorded["gpu002"].events) == set(stated.events)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("narrow_pcie", "pauses its sender"),
        ("acs_on", "pauses its sender"),
        ("wrong_dscp", "discard"),
        ("switch_mtu", "discard"),
        ("leaf_dscp_map", "discard packets"),
    ],
)
def test_a_root_is_the_one_alert_and_tells_of_the_harm_that_it_does(name, words):
    simulation = fleet(interval_s=20, retransmissions=True)
    truth = simulation.inject(name, after_s=100, severity=1).truth
    [alert] = alerts_of(simulation, 400)
    assert (alert.kind, alert.cause, alert.severity) == (truth.kinds[0], truth.cause, "critical")
    assert (alert.device, alert.port) in truth.places and words in alert.summary


@pytest.mark.slow
def test_a_nic_that_sticks_behind_a_narrow_link_gets_the_alert_that_shuts_its_port():
    simulation = fleet(interval_s=20)
    simulation.inject("narrow_pcie", "gpu002", "mlx5_1", severity=1)
    simulation.inject("stuck_nic", "gpu002", "mlx5_1", after_s=200)
    alerts = [(each.kind, each.cause, each.state) for each in alerts_of(simulation, 300)]
    assert alerts == [("pcie_degraded", "width", "firing"), ("pause_storm", "stuck_receiver", "firing")]


@pytest.mark.slow
def test_with_no_plan_the_dead_link_of_an_adapter_lost_in_a_reboot_is_no_alert_of_its_own():
    simulation = fleet(interval_s=60, topology="discovered")
    simulation.inject("adapter_lost_in_reboot", after_s=300)
    assert [each.kind for each in alerts_of(simulation, 1200)] == ["device_down", "adapter_missing"]


@pytest.mark.slow
def test_a_switch_error_stays_the_cause_while_its_link_is_down():
    simulation = fleet(interval_s=60)
    simulation.inject("nvswitch_error", after_s=60)
    assert [(each.kind, each.cause) for each in alerts_of(simulation, 900)] == [("nvlink_fabric", "switch")]


@pytest.mark.slow
def test_a_rolling_upgrade_of_a_mixed_fleet_raises_only_its_reboots():
    scenario = look_alike_trials(1, in_field=False)[0].scenario
    outcome = run_trial(scenario.model_copy(update={"interval_s": 60}))
    assert outcome.healthy and outcome.engine and not Judged.of(outcome, outcome.engine).extra
    assert {"misconfigured", "pcie_degraded"} <= {each.kind for each in Judged.of(outcome, outcome.rules).extra}
