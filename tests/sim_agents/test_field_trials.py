import json
from collections import Counter

import pytest

from benchmarks import evaluate
from benchmarks.accuracy_report import Judged, list_mistakes, report
from benchmarks.field_trials import FIELD_FAULTS, field_fault_trials, field_healthy_trials
from benchmarks.scoring import Raised
from benchmarks.traces import Trace
from benchmarks.trial_run import run_trial
from sim_agents.scenario import Scenario, parse_scenario


def traced(fault, *place, **keys):
    planned = dict(zip(("fault", "device", "port"), (fault, *place), strict=False), at_s=20)
    scenario = Scenario(fabric="small", workload="moe", nuisances=False, faults=[planned], **keys)
    simulation = scenario.simulation()
    trace = Trace(simulation.faults[0], simulation, scenario)
    for _ in range(6):
        trace.watch(simulation.step())
    return trace.fair_truth()


@pytest.mark.slow
def test_field_trials_hold_every_fault_and_no_two_on_one_cable():
    trials = field_fault_trials(1, len(FIELD_FAULTS), FIELD_FAULTS)
    names = Counter(each.fault for trial in trials for each in trial.scenario.faults if each.fault != "idle_job")
    assert names == dict.fromkeys(FIELD_FAULTS, 1)
    overlapping = [trial.scenario for trial in trials if "overlapping" in trial.conditions]
    assert overlapping
    for scenario in overlapping:
        faults = [each for each in scenario.simulation().faults if each.kinds]
        network = faults[0].network
        assert set.intersection(*({*network.device[[each.port, each.peer]]} for each in faults))
        assert len({min(each.port, each.peer) for each in faults}) == len(faults) > 1
        assert len({each.at_s for each in scenario.faults} - {0}) <= 1


def test_given_conditions_are_the_only_ones_and_faults_that_they_hide_are_left_out():
    trials = field_fault_trials(1, 4, ["hot_module", "incast"], {"hosts_alone", "cached"})
    assert [[each.fault for each in trial.scenario.faults] for trial in trials] == [["hot_module"]] * 2
    for scenario, conditions in trials:
        assert conditions == ("cached", "hosts_alone")
        assert scenario.refresh_s > scenario.interval_s and scenario.faults[0].device.startswith("gpu")


def test_healthy_trials_have_no_fault_that_deserves_an_alert():
    trials = field_healthy_trials(1, 10_000)
    assert {each.fault for trial in trials for each in trial.scenario.faults} == {"idle_job"}
    assert len({trial.scenario.interval_s for trial in trials}) > 5


def test_a_fault_is_scored_only_if_the_reports_show_it():
    assert not traced("lossless_drops", "leaf01", "swp1").borderline
    assert traced("lossless_drops", "leaf01", "swp1", reporting="hosts").borderline
    assert not traced("bad_module", "leaf01", "swp1", ber_since_clear=True).borderline
    assert traced("hot_module", without=["optics"]).borderline


def test_a_cause_is_asked_for_only_where_both_ends_light_is_known():
    place = ("dirty_connector", "leaf01", "swp1")
    assert traced(*place).cause == "dirty_connector"
    for keys in ({"reporting": "switches"}, {"topology": "none"}, {"without": ["optics"]}):
        assert traced(*place, **keys).cause is None


def test_the_far_end_is_a_right_place_only_for_a_device_that_does_not_report():
    assert traced("stuck_nic", "gpu001", "mlx5_0").places == {("gpu001", "mlx5_0")}
    truth = traced("stuck_nic", "gpu001", "mlx5_0", reporting="switches")
    assert (truth.places, truth.borderline) == ({("gpu001", "mlx5_0"), ("leaf01", "swp1")}, False)


@pytest.mark.parametrize(
    ("reporting", "also"), [("all", ()), ("hosts", ("device_silent",)), ("switches", ("link_down",))]
)
def test_a_dead_host_may_be_called_what_it_looks_like(reporting, also):
    assert traced("rack_reboot", reporting=reporting).kinds == ("device_down", *also)


def test_a_false_alert_is_counted_under_its_conditions_and_listed_with_a_scenario_that_replays_it(capsys):
    scenario = Scenario(fabric="small", interval_s=600, duration_s=1350, topology="wrong", refresh_s=600)
    outcome = run_trial(scenario, ("cached", "wrong_plan"))
    at = scenario.simulation().start + 600
    fair = Raised("miswired", *min(outcome.faults[0].truth.places), at, None, "a")
    trial = Judged.of(outcome, [fair, Raised("link_down", "spine01", "swp1", at, None, "b", critical=True)])
    list_mistakes(trial)
    heading, mistake = capsys.readouterr().out.splitlines()
    assert parse_scenario(json.loads(heading.split(": ", 1)[1]), "listed") == scenario
    assert "critical link_down spine01 swp1 at 600 s" in mistake
    figures = report("Title", [trial], in_detail=True)
    assert [figures[f"healthy_{name}"] for name in ("port_days", "alerts", "critical_alerts")] == [3, 1, 1]
    assert "by condition" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("conditions", "reason"), [("foggy", "is no condition"), ("no_plan,wrong_plan", "rule each other out")]
)
def test_conditions_that_cannot_be_had_are_refused(conditions, reason, capsys):
    with pytest.raises(SystemExit):
        evaluate.main(["--seed", "1", "--conditions", conditions])
    assert reason in capsys.readouterr().err
