import pytest

from collector.engine.fabric import remembered
from tests.facts import with_facts
from tests.rig import Rig

pytestmark = pytest.mark.slow


@pytest.fixture
def large_fleet(monkeypatch):
    monkeypatch.setattr(remembered, "_PORTS_PER_S", 1e-3)
    return with_facts(Rig(interval=10)).run(200)


def test_a_flapping_link_has_the_settings_compared_only_now_and_then(large_fleet):
    rig, verdicts = large_fleet, []
    diagnoser = rig.engine.diagnoser
    for sample in range(30):
        rig.both("gpu0 mlx5_0", oper_up=sample % 2)
        rig.run(10)
        verdicts.append(diagnoser.detectors["misconfigured"].verdicts(diagnoser.stage.scene(rig.now)))
    assert len(set(map(id, verdicts))) <= 3


@pytest.mark.parametrize(("wrong_s", "seen"), [(20, []), (300, ["misconfigured gpu2 mlx5_1"])])
def test_a_passing_value_raises_nothing_though_its_analysis_outlives_it(large_fleet, wrong_s, seen):
    large_fleet.facts.set("gpu2 mlx5_1", mtu=1500)
    large_fleet.run(wrong_s).facts.set("gpu2 mlx5_1", mtu=9000)
    assert large_fleet.run(300).seen == seen
