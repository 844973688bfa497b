import json

import pytest

from collector.answers.acceptance.criteria import Criteria
from collector.answers.acceptance.papers import written
from collector.answers.offline import replayed
from collector.answers.report import CableReport
from collector.answers.traffic_advice import traffic_advice
from collector.sources.common.steps import Step
from tests.rig import Rig


def advice(rig):
    diagnoser = rig.engine.diagnoser
    given = traffic_advice(diagnoser.stage.scene(rig.now), diagnoser.alerts.firing)
    return [(each.topic, each.device, each.port, each.ports) for each in given]


def uneven(**options):
    rig = Rig(interval=60, **options)
    rig.load("leaf0 swp12", 0.8)
    rig.load("leaf1 swp2", 0.99)
    for port, share in ((1, 0.2), (2, 0.1)):
        rig.pause(f"leaf0 swp{port}", share)
    return rig


def test_what_has_always_been_so_is_advice_and_no_alert():
    rig = uneven()
    assert advice(rig.run(120)) == []  # too little has been seen
    assert advice(rig.run(240)) == [
        ("uneven_hashing", "leaf0", "swp12", 1),
        ("back_pressure", "leaf0", "swp1", 2),
        ("full_link", "leaf1", "swp2", 1),
    ]
    assert rig.seen == []


def test_an_even_fabric_and_the_victims_of_a_storm_get_none():
    rig = Rig(interval=60).run(300)
    assert advice(rig) == []
    rig.storm("gpu1 mlx5_0")
    assert advice(rig.run(240)) == []


@pytest.mark.slow
def test_the_report_gives_it_for_the_present_and_its_cables_still_pass():
    rig = uneven(without=("ecn_marked_packets",))
    steps = (Step(reports=rig.reports(), now=rig.now) for _ in range(8))
    with replayed(steps, rig.engine) as (_, view):
        report = CableReport(view, Criteria(), "5m", None)
        document = json.loads("".join(written(report, "json")[0]))
        assert document["verdict"] == "pass"
        assert "No switch reports an ECN mark" in document["advice"][1]["action"]
        assert "leaf0 swp12 is 80% full" in "".join(written(report, "html")[0])
        assert CableReport(view, Criteria(), "5m", "2m").advice == []
