import json
from collections import Counter

from benchmarks import evaluate
from benchmarks.fault_trials import ALERTING, fault_scenarios
from benchmarks.fixed_rules import FixedRules
from benchmarks.scoring import Injected, Raised, judge, summarize, timeliness
from sim_agents.faults import Truth
from sim_agents.simulation import Simulation

TRUTH = Truth(("link_degrading", "bad_link"), frozenset({("leaf1", "swp1")}), "failing_transmitter", 100)
DECAY = Injected("slow_decay", "leaf1 swp1", TRUTH, first_loss=300)
EARLY = Raised("link_degrading", "leaf1", "swp1", 200, "failing_transmitter", "a")


def score(*alerts):
    verdicts, unexplained = judge([DECAY], alerts, 10)
    return summarize(verdicts, len(unexplained)) | timeliness(verdicts)


def test_an_escalation_is_two_right_alerts_and_one_incident():
    scores = score(EARLY, EARLY._replace(kind="bad_link", at=400))
    assert (scores["precision"], scores["alerts_per_fault"], scores["incidents_per_fault"]) == (1, 2, 1)
    assert (scores["median_delay_s"], scores["decays_flagged_before_loss"], scores["right_cause"]) == (100, 1, 1)


def test_a_repeat_a_stranger_and_an_alert_before_the_onset_are_all_extra():
    extras = [EARLY._replace(at=400, incident="b"), EARLY._replace(kind="latency", device="x"), EARLY._replace(at=50)]
    scores = score(EARLY, *extras)
    assert (scores["recall"], scores["precision"], scores["alerts_per_fault"]) == (1, 0.25, 4)


def test_the_wrong_end_the_wrong_cause_and_a_late_warning_get_no_credit():
    assert [score(EARLY._replace(device="gpu1"))[name] for name in ("recall", "right_place")] == [0, 0]
    assert score(EARLY._replace(cause="unknown"))["right_cause"] == 0
    assert score(EARLY._replace(at=300))["decays_flagged_before_loss"] == 0


def test_trials_hold_every_fault_equally_often_and_can_be_built():
    scenarios = fault_scenarios(1, 2 * len(ALERTING), ALERTING)
    assert Counter(fault.name for each in scenarios for fault in each.simulation().faults) == dict.fromkeys(ALERTING, 2)


def test_the_last_line_is_the_result_as_json(capsys):
    evaluate.main(["--seed", "3", "--faults", "1", "--kinds", "stuck_nic", "--port-days", "0", "--processes", "1"])
    result = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert {"recall", "precision", "right_cause", "alerts_per_fault"} < result.keys()
    assert (result["recall"], result["simulated"]) == (1, True)
    assert result["alerts_per_fault"] < result["fixed_rules"]["alerts_per_fault"]


def test_fixed_rules_are_quiet_on_a_healthy_fabric_and_page_for_every_victim_of_a_storm():
    simulation, rules = Simulation("small", "moe"), FixedRules()
    fault = simulation.inject("stuck_nic", after_s=1800)
    for _ in range(185):
        rules.step(simulation.step(), simulation.now)
    storms = [(alert.device, alert.port) for alert in rules.raised if alert.kind == "pause_storm"]
    assert fault.place in storms and len(storms) > 5
    # The far end of a link that an operator shut looks down to a rule that sees one port.
    assert {alert.kind for alert in rules.raised if alert.at <= fault.onset} <= {"link_down"}
