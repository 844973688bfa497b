import pytest

from tests.rig import Rig, two_tiers, warm


def test_one_hot_module_is_named_and_its_errors_are_its_symptom():
    rig = warm()
    for temp in range(52, 80, 2):
        rig.ber("leaf0 swp1", 1e-9 * 1.5 ** (temp - 50), module_temp_c=temp)
        rig.run(10)
    assert rig.run(100).seen == ["overheating leaf0 swp1"]
    assert rig.only.cause == "module"


def test_a_module_s_own_limit_outranks_the_default():
    rig = warm(extra={"module_temp_high_c": 80})
    rig.set("leaf0 swp1", module_temp_c=75)
    assert rig.run(60).seen == []


def test_modules_of_a_rack_that_warm_together_are_one_cooling_alert():
    rig = warm(topology=two_tiers(rack="r1"))
    hosts = [str(end) for end in rig.peers if end.device.startswith("gpu")]
    for rise in range(1, 30):
        for offset, port in enumerate(hosts):
            rig.set(port, module_temp_c=50 + rise * (1 - offset / 20))
        rig.run(10)
    assert rig.seen == ["overheating gpu0"]
    assert (rig.only.cause, len(rig.only.affected)) == ("cooling", 8)
    rig.heal()
    assert rig.run(400).only.state == "resolved"


@pytest.mark.parametrize(("idle_c", "busy_c"), [(45, 75), (64, 78)])
def test_a_module_that_runs_hot_when_a_job_warms_them_all_is_no_fault_of_the_cooling(idle_c, busy_c):
    rig = Rig()
    rig.set("leaf0 swp1", module_temp_c=idle_c)
    rig.run(60)
    for port in (2, 3, 4, 11, 12):
        rig.set(f"leaf0 swp{port}", module_temp_c=62)
    rig.set("leaf0 swp1", module_temp_c=busy_c)
    assert (rig.run(40).seen, rig.only.cause) == (["overheating leaf0 swp1"], "module")


@pytest.mark.parametrize(("temp_c", "alerts"), [(69, 0), (71, 1)])
def test_a_module_that_states_no_limit_is_held_to_the_commercial_range(temp_c, alerts):
    rig = Rig()
    rig.set("leaf0 swp1", module_temp_c=temp_c)
    assert len(rig.run(40).seen) == alerts


@pytest.mark.parametrize(
    ("before_c", "after_c", "cause"),
    [
        pytest.param(54, 62, "cooling", id="warmed and nearly as hot"),
        pytest.param(58, 62, "module", id="hardly warmed"),
        pytest.param(42, 50, "module", id="far cooler"),
    ],
)
def test_the_cooling_is_blamed_only_if_the_other_modules_have_warmed_and_are_nearly_as_hot(before_c, after_c, cause):
    rig = Rig(extra={"module_temp_c": before_c})
    rig.set("leaf0 swp1", module_temp_c=64)
    rig.run(320)
    for port in (2, 3, 4, 11, 12):
        rig.set(f"leaf0 swp{port}", module_temp_c=after_c)
    rig.set("leaf0 swp1", module_temp_c=71)
    assert rig.run(40).only.cause == cause
