import json
from collections import Counter
from dataclasses import replace

import pytest

from benchmarks import evaluate
from benchmarks.fault_trials import ALERTING, fault_scenarios
from benchmarks.field_trials import FIELD_FAULTS
from benchmarks.fixed_rules import FixedRules
from benchmarks.scoring import Injected, Raised, judge, summarize, timeliness
from sim_agents.faults import FAULTS, Truth
from sim_agents.quirks import Quirks
from sim_agents.simulation import Simulation

TRUTH = Truth(("link_degrading", "bad_link"), frozenset({("leaf1", "swp1")}), "failing_transmitter", 100)
DECAY = Injected("slow_decay", "leaf1 swp1", TRUTH, first_loss=300)
EARLY = Raised("link_degrading", "leaf1", "swp1", 200, "failing_transmitter", "a")


def score(*alerts, faults=(DECAY,)):
    verdicts, unexplained = judge(faults, alerts, 10)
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


def test_one_alert_for_a_borderline_fault_is_as_good_as_none_and_a_second_is_extra():
    truth = Truth(("link_flapping",), frozenset({("leaf2", "swp1")}), None, 100, borderline=True)
    faults, flapping = (
        [DECAY, Injected("two_flaps", "", truth)],
        Raised("link_flapping", "leaf2", "swp1", 300, None, "b"),
    )
    assert score(EARLY, faults=faults) == score(EARLY, flapping, faults=faults) == score(EARLY)
    assert score(EARLY, flapping, flapping._replace(incident="c"), faults=faults)["precision"] == 0.5


def test_many_bad_cables_may_get_one_alert_or_one_each_and_nearly_all_must_be_named():
    cables = [("leaf1", f"swp{number}") for number in range(1, 21)]
    batch = [Injected("bad_batch", "", replace(TRUTH, places=frozenset(cables)), parts=frozenset(cables))]
    each = [EARLY._replace(port=port, incident=port) for _, port in cables]
    for alerts in (each, each[:18], [EARLY._replace(affected=frozenset(cables))]):
        assert [score(*alerts, faults=batch)[name] for name in ("recall", "alerts_per_fault")] == [1, 1]
    assert score(*each[:17], faults=batch)["recall"] == 0
    assert score(*each, EARLY._replace(at=400), faults=batch)["alerts_per_fault"] == 2


def test_the_median_is_not_moved_by_one_flood():
    faults = [Injected("f", "", replace(TRUTH, places=frozenset({(name, "swp1")}))) for name in "abc"]
    alerts = [EARLY._replace(device=name, incident=str(index)) for index, name in enumerate("ab" + 10 * "c")]
    scores = score(*alerts, faults=faults)
    assert (scores["alerts_per_fault"], scores["median_alerts_per_fault"]) == (4, 1)


@pytest.mark.slow
def test_trials_hold_every_fault_equally_often_and_can_be_built():
    assert len(ALERTING) == 39
    scenarios = fault_scenarios(1, 2 * len(ALERTING), ALERTING)
    assert Counter(fault.name for each in scenarios for fault in each.simulation().faults) == dict.fromkeys(ALERTING, 2)


@pytest.mark.slow
def test_the_last_line_is_the_result_as_json(capsys):
    evaluate.main(["--seed", "3", "--faults", "1", "--kinds", "stuck_nic", "--port-days", "0", "--processes", "1"])
    result = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert {"recall", "precision", "right_cause", "alerts_per_fault"} < result.keys()
    assert (result["recall"], result["simulated"]) == (1, True)
    assert result["alerts_per_fault"] < result["fixed_rules"]["alerts_per_fault"]
    assert {"recall", "precision", "right_cause", "alerts_per_fault", "healthy_critical_alerts"} < result[
        "field"
    ].keys()
    assert result["field"]["faults"] == 1 and result["field"]["fixed_rules"]["median_alerts_per_fault"] >= 1


def test_fixed_rules_are_quiet_on_a_healthy_fabric_and_page_for_every_victim_of_a_storm():
    simulation, rules = Simulation("small", "moe"), FixedRules()
    fault = simulation.inject("stuck_nic", after_s=1800)
    for _ in range(185):
        rules.step(simulation.step(), simulation.now)
    storms = [(alert.device, alert.port) for alert in rules.raised if alert.kind == "pause_storm"]
    assert fault.place in storms and len(storms) > 5
    # The far end of a link that an operator shut looks down to a rule that sees one port.
    assert {alert.kind for alert in rules.raised if alert.at <= fault.onset} <= {"link_down"}


FOR_EACH_KIND = {FAULTS[name].kinds[0]: name for name in reversed(FIELD_FAULTS)} | {"link_degrading": "born_bad"}


@pytest.mark.parametrize("name", [*FOR_EACH_KIND.values(), "cooling_failure", "cnp_ignored"])
def test_the_fixed_rules_have_a_rule_for_every_kind(name):
    fabric = "infiniband-128" if name == "saturated_counter" else "small"
    simulation = Simulation(fabric, "moe", interval_s=60, nuisances=False, quirks=Quirks(retransmissions=True))
    rules, truth = FixedRules(simulation.plan), simulation.inject(name, after_s=120, severity=1).truth
    for _ in range(9):
        rules.step(simulation.step(), simulation.now)
    assert any(alert.kind in truth.kinds and (alert.device, alert.port) in truth.places for alert in rules.raised)
    assert min(alert.at for alert in rules.raised) > truth.onset
