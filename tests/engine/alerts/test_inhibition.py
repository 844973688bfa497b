from graphlib import CycleError
from itertools import combinations

import pytest

from collector.api.runbooks import runbook_text
from collector.engine.alerts import inhibition, reaches
from collector.engine.alerts.inhibition import (
    INHIBITIONS,
    Inhibition,
    Timing,
    family_of,
    in_order_of_diagnosis,
    is_graver,
)
from collector.engine.detectors import registry
from collector.engine.detectors.registry import KINDS
from tests.inhibition_page import PAGE, page
from tests.rig import warm


def hides(cause, symptom):
    return Inhibition([cause], [symptom], reaches.its_ports)


def test_the_manual_page_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `python -m tests.inhibition_page`"


def test_the_runbook_of_each_symptom_points_to_the_page():
    symptoms = {kind for row in INHIBITIONS for kind in row.symptoms}
    assert {kind for kind in KINDS if "docs/inhibition.md" in runbook_text(kind)} == symptoms


def test_causes_are_diagnosed_before_their_symptoms_however_they_are_listed():
    order = list(in_order_of_diagnosis(reversed(KINDS)))
    assert sorted(order) == sorted(KINDS)
    for row in (row for row in INHIBITIONS if row.timing is not Timing.WRONG_ROOT):
        assert max(map(order.index, row.causes)) < min(map(order.index, row.symptoms))


def test_kinds_that_the_table_does_not_order_stay_as_listed():
    assert list(in_order_of_diagnosis("abcd", [hides("c", "b")])) == list("acbd")


def test_a_cycle_is_refused_and_named():
    with pytest.raises(CycleError, match=r"link_down.*latency|latency.*link_down"):
        list(in_order_of_diagnosis(KINDS, [*INHIBITIONS, hides("latency", "link_down")]))


@pytest.mark.parametrize("row", [hides("bad_lnik", "latency"), hides("latency", "bad_lnik")])
def test_a_kind_that_no_detector_has_is_refused(row):
    with pytest.raises(ValueError, match="bad_lnik"):
        list(in_order_of_diagnosis(KINDS, [row]))


def test_of_two_kinds_that_share_a_place_exactly_one_is_the_graver():
    for one, other in combinations(KINDS, 2):
        assert is_graver(one, other) + is_graver(other, one) == (family_of(one) == family_of(other))


def a_bad_link_with_slow_probes():
    rig = warm(extra={"rtt_us": 20})
    rig.ber("gpu0 mlx5_0", 1e-4)
    rig.set("gpu0 mlx5_0", rtt_us=200)
    return [alert.kind for alert in rig.run(200).alerts.values()]


def test_the_table_alone_decides_what_is_hidden(monkeypatch):
    monkeypatch.setattr(registry, "DETECTORS", registry.DETECTORS[::-1])
    assert a_bad_link_with_slow_probes() == ["bad_link"]
    others = [row for row in INHIBITIONS if not ("bad_link" in row.causes and "latency" in row.symptoms)]
    monkeypatch.setattr(inhibition, "INHIBITIONS", others)
    assert a_bad_link_with_slow_probes() == ["bad_link", "latency"]


def test_a_reach_is_worked_out_once_a_sample_and_not_at_every_diagnosis(monkeypatch):
    calls = []

    def counted(scene, fault):
        calls.append(fault.seen_at)
        return reaches.its_ports(scene, fault)

    monkeypatch.setattr(inhibition, "INHIBITIONS", [*INHIBITIONS, Inhibition(["bad_link"], ["latency"], counted)])
    rig = warm()
    rig.ber("leaf0 swp1", 1e-4)
    before = len(calls) if rig.run(60).seen else 0
    for tick in range(1, 9):
        rig.engine.step([], rig.now + tick)
    assert len(calls) == before > 0


@pytest.mark.parametrize(("port", "seen"), [("mlx5_0", []), ("mlx5_1", ["latency"])])
def test_symptoms_that_a_release_stored_stay_hidden(port, seen):
    rig = warm(extra={"rtt_us": 20})
    rig.ber("leaf0 swp11", 1e-4)
    alert = rig.run(60).only
    symptoms = [[["lossless_drops", "latency"], "gpu3", [port]], [["revises"], "gone", [""]]]
    stored = {"published_at": rig.now, "confidence": 0, "symptoms": symptoms}
    rig.engine.diagnoser.alerts.restore([alert], {alert.id: stored})
    rig.set("gpu3 mlx5_0", rtt_us=200)
    assert [each.kind for each in rig.run(200).alerts.values()] == ["bad_link", *seen]
