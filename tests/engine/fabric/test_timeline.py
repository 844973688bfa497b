"""Backlogs are diagnosed in order of time, in whatever order they arrive."""

import pytest

from collector.engine import Engine
from sim_agents.simulation import Simulation
from tests.rig import warm


def after_an_outage(restarted):
    """An engine that has missed five minutes with a storm in them, and each device's backlog."""
    simulation, engine, backlogs = Simulation("small", nuisances=False, seed=1), Engine(), {}
    for _ in range(6):
        engine.step(simulation.step(), simulation.now)
    if restarted:
        devices, engine = engine.ports.devices, Engine()
        for checkpoint in devices.checkpoints(list(devices.reporters)):
            engine.restore(checkpoint)
    storm = simulation.inject("stuck_nic", after_s=60, for_s=120)
    for _ in range(30):
        for report in simulation.step():
            backlogs.setdefault(report.declaration.device, []).append(report)
    return engine, simulation.now, backlogs, storm


def raised(engine, arrivals, now):
    changes = [alert for turn, reports in enumerate(arrivals) for alert in engine.step(reports, now + turn / 2)]
    return {(alert.kind, alert.device, alert.port) for alert in changes}


@pytest.mark.slow
@pytest.mark.parametrize("restarted", [False, True])
def test_backlogs_that_each_come_whole_in_one_round_wait_for_each_other(restarted):
    engine, now, backlogs, storm = after_an_outage(restarted)
    assert raised(engine, backlogs.values(), now) == {("pause_storm", *place) for place in storm.truth.places}
    assert not engine.diagnoser.stage.timeline.catching_up


@pytest.mark.slow
def test_after_a_restart_a_device_with_no_backlog_does_not_close_the_gap_for_the_others():
    engine, now, backlogs, storm = after_an_outage(restarted=True)
    arrivals = [backlogs.pop("spine01")[-1:], *backlogs.values()]
    assert raised(engine, arrivals, now) == {("pause_storm", *place) for place in storm.truth.places}


def test_the_wait_for_devices_that_never_return_ends():
    engine, now, backlogs, _ = after_an_outage(restarted=True)
    timeline, (late, *others) = engine.diagnoser.stage.timeline, list(backlogs.values())[:9]
    engine.step([report for backlog in (late[:-5], *others) for report in backlog], now)
    assert timeline.catching_up
    engine.step([], now + 21)
    assert not timeline.catching_up


def test_a_collector_that_keeps_being_paused_still_finds_a_silent_device():
    rig = warm()
    rig.silent = {"gpu1"}
    for _ in range(4):
        rig.engine.ports.listening_since = rig.now
        rig.run(20)
    assert rig.seen == ["device_silent gpu1"]
