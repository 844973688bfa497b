"""Advice after repairs that cured nothing."""

import pytest

from collector.model.repairs import Repair
from tests.rig import at, warm

pytestmark = pytest.mark.slow

NEAR, FAR = "leaf0 swp11", "spine0 swp1"


def bad_link(serials=("S1", "S2"), **levels):
    rig = warm()
    for port, serial in zip((NEAR, FAR), serials, strict=True):
        rig.redeclare(port, module_serial=serial)
    rig.run(120).ber(NEAR, 1e-4)
    for port, rates in levels.items():
        rig.set({"near": NEAR, "far": FAR}[port], **rates)
    return rig.run(60)


def advice_after(rig, *work, ago_s=0):
    """Each piece of work is an action and its port."""
    when = rig.now - ago_s
    repairs = [
        Repair(str(number), *at(port), action, when, *rig.peers[at(port)], status="reopened")
        for number, (action, port) in enumerate(work)
    ]
    rig.engine.diagnoser.set_repairs(repairs)
    return rig.run(20).last.action


def test_advice_goes_from_the_cheapest_step_to_the_port():
    rig, done = bad_link(), []
    for work, advice in [
        (("cleaned", NEAR), "Reseat the module in leaf0 swp11"),
        (("reseated", FAR), "Replace the module in leaf0 swp11 (serial S1)."),
        (("replaced_module", NEAR), "Replace the module in spine0 swp1 (serial S2)."),
        (("replaced_module", FAR), "Replace the cable between leaf0 swp11 and spine0 swp1."),
        (("replaced_cable", NEAR), "Suspect the port"),
    ]:
        done.append(work)
        assert advice_after(rig, *done).startswith(advice)


@pytest.mark.parametrize("port", [NEAR, FAR])
def test_a_module_that_was_just_fitted_is_never_to_be_reseated(port):
    rig = bad_link()
    assert rig.last.action.startswith("Reseat")
    other = FAR if port == NEAR else NEAR
    assert advice_after(rig, ("replaced_module", port)).startswith(f"Replace the module in {other}")
    rig.heal()
    alert = rig.run(700).last
    assert alert.state == "resolved" and "reseat" not in alert.action.lower()


def test_a_cable_with_fixed_modules_is_replaced_whole():
    assert advice_after(bad_link(("AOC", "AOC")), ("reseated", NEAR)).startswith("Replace the cable")


def test_what_the_light_shows_still_comes_first():
    faded = bad_link(near={"rx_power_dbm": -4.0}, far={"tx_power_dbm": -3.0})
    assert advice_after(faded, ("cleaned", NEAR)).startswith("Replace the module in spine0 swp1")
    dirty = bad_link(near={"rx_power_dbm": -4.0})
    assert advice_after(dirty, ("reseated", NEAR)).startswith("Inspect and clean")


def test_work_on_another_cable_or_long_ago_changes_nothing():
    rig = bad_link()
    first = rig.last.action
    assert advice_after(rig, ("reseated", "leaf0 swp12")) == first
    assert advice_after(rig, ("reseated", NEAR), ago_s=8 * 86_400) == first


def test_settled_advice_does_not_publish_the_alert_again():
    rig = bad_link()
    advice = advice_after(rig, ("reseated", NEAR))
    changes = [alert for _ in range(12) for alert in rig.engine.step(rig.reports(), rig.now)]
    assert len(changes) <= 2 and {alert.action for alert in changes} == {advice}
