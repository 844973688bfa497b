"""When an alert's fault held, and what a reopened alert remembers."""

import pytest

from tests.engine.alerts.test_lifecycle import restart
from tests.rig import warm

pytestmark = pytest.mark.slow

PORT = "leaf0 swp1"


def stretches(alert, start):
    return [(each.since - start, each.until and each.until - start, each.severity) for each in alert.stretches]


def test_a_fault_holds_until_its_last_sign_and_anew_from_its_relapse():
    rig = warm()
    start = rig.now
    for quiet_s in (400, 0):
        rig.ber(PORT, 1e-4)
        rig.run(60).heal()
        rig.run(quiet_s)
    assert stretches(rig.only, start) == [(0, 60, "warning"), (460, None, "warning")]


def test_a_resolved_alert_has_its_worst_severity_and_knows_when_that_was():
    rig = warm()
    start = rig.now
    for losses, seconds in ((0, 100), (50, 100), (0, 900)):
        rig.ber(PORT, 2e-4, fec_uncorrectable_codewords=losses)
        rig.run(seconds)
    assert rig.only.severity == "warning"
    rig.heal()
    alert = rig.run(400).only
    assert (alert.state, alert.severity) == ("resolved", "critical")
    assert [alert.during(start + at, start + at + 50).severity for at in (0, 150, 1000)] == [
        "warning",
        "critical",
        "warning",
    ]


@pytest.mark.parametrize("rise", [{"link_downs": 1}, {"crc_errors": 500}])
def test_the_hours_between_the_bursts_of_a_fault_that_keeps_returning_are_clean(rise):
    rig = warm(interval=60)
    bursts = []
    for _ in range(5):
        bursts.append(rig.now)
        rig.bump(PORT, **rise)
        rig.run(1800)
    alert = rig.only
    assert alert.state == "firing"
    assert [(each.since, each.until) for each in alert.stretches] == [(at, at + 60) for at in bursts[2:]]


def test_a_lesser_fault_behind_an_alert_that_waits_is_no_clean_time():
    rig = warm(interval=60)
    for _ in range(3):
        rig.bump(PORT, link_downs=1)
        rig.run(1800)
    start = rig.now
    rig.ber(PORT, 1e-4)
    assert rig.run(600).seen == [f"link_flapping {rig.only.place_name}"]
    assert rig.only.during(start + 300, start + 400) and not rig.only.during(start - 600, start)


@pytest.mark.parametrize("by_restart", [False, True])
def test_time_in_which_a_fault_could_not_be_seen_is_no_clean_time(by_restart):
    rig = warm()
    rig.ber(PORT, 1e-4)
    rig.run(60)
    if by_restart:
        rig.now += 300
        restart(rig)
    else:
        rig.silent.add("leaf0")
        rig.run(300)
    seen_again = rig.now
    rig.heal()
    [alert] = [each for each in rig.run(200).alerts.values() if each.kind == "bad_link"]
    assert alert.during(seen_again - 20, seen_again) and not alert.during(seen_again + 100, rig.now)


def test_a_reopened_alert_says_when_it_had_ended_and_waits_for_a_new_acknowledgement():
    rig = warm()
    lifecycle = rig.engine.diagnoser.alerts
    rig.ber(PORT, 1e-6)
    lifecycle.acknowledge(rig.run(100).only.id, rig.now, "noc", "on it")
    rig.heal()
    while rig.only.state == "firing":
        rig.run(10)
    ended = rig.only.to_json()
    rig.ber(PORT, 1e-6)
    reopened = rig.run(100).only.to_json()
    assert (reopened["state"], reopened["acknowledged_at"], reopened["acknowledged_by"]) == ("firing", None, None)
    assert reopened["acknowledgements"] == ended["acknowledgements"]
    [reopening] = reopened["reopenings"]
    assert (reopening["resolved_at"], reopening["resolution"]) == (ended["resolved_at"], ended["resolution"])

    rig.ber(PORT, 1e-4)
    heir = rig.run(40).last
    assert (heir.kind, heir.acknowledged_at, len(heir.acknowledgements)) == ("bad_link", None, 1)
    lifecycle.acknowledge(heir.id, rig.now, "noc", "on it")
    assert (rig.run(10).last.acknowledged_by, len(rig.last.acknowledgements)) == ("noc", 2)
