import json
import shutil
from pathlib import Path

import pytest

from collector.model.component_health import ComponentHealth
from collector.service.steady_clock import SteadyClock, SystemClocks

HOUR, DAY, YEAR, START = 3600, 86_400, 365 * 86_400, 1_800_000_000.0
STEPS = [-YEAR, -DAY, -HOUR, -3, 3, HOUR, DAY, YEAR]


class Host:
    def __init__(self, folder):
        self.folder, self.system, self.uptime, self.boot_id, self.health = folder, START, 500.0, "a", ComponentHealth()
        self.start()

    def start(self):
        self.clock = SteadyClock(self.folder, SystemClocks(lambda: self.system, lambda: self.uptime, self.boot_id))

    def wait(self, seconds, step_s=0):
        self.system, self.uptime = self.system + seconds + step_s, self.uptime + seconds

    def run(self, seconds, step_s=0):
        self.wait(seconds, step_s)
        self.clock.adjust(self.health)

    def restart(self, after_s=0, step_s=0, reboots=False):
        self.wait(after_s, step_s)
        if reboots:
            self.boot_id, self.uptime = self.boot_id + "b", 20.0
        self.start()


@pytest.mark.parametrize("step_s", [-20, -3, 3, 20])
def test_a_small_step_is_made_up_for_within_minutes_and_shows_until_then(tmp_path, step_s):
    host = Host(tmp_path)
    host.run(10, step_s)
    assert host.clock() == START + 10 and "was set" in host.health.problems["clock"]
    for _ in range(240):
        before = host.clock()
        host.run(1)
        assert host.clock() - before == pytest.approx(1, abs=0.1) and not host.clock.is_left_behind
    assert host.clock() == pytest.approx(host.system, abs=0.01) and host.health.problems["clock"] is None


@pytest.mark.parametrize("step_s", [-YEAR, -HOUR, -40, 40, HOUR, YEAR])
def test_a_large_step_calls_for_a_new_start_only_once_it_has_lasted(tmp_path, step_s):
    host = Host(tmp_path)
    host.run(100, step_s)
    host.run(3)
    assert host.clock() == pytest.approx(START + 103, abs=1) and not host.clock.is_left_behind
    host.run(3, -step_s)
    host.run(100)
    assert host.clock() == pytest.approx(host.system, abs=0.01) and not host.clock.is_left_behind
    host.run(1, step_s)
    host.run(60)
    assert host.clock.is_left_behind


@pytest.mark.parametrize("reboots", [False, True])
@pytest.mark.parametrize("step_s", STEPS)
def test_a_start_has_the_systems_time_whatever_came_before(tmp_path, step_s, reboots):
    host = Host(tmp_path)
    for each in (step_s, -step_s):
        host.restart(0, each, reboots)
        assert host.clock() == host.system
        assert host.clock.step_s == (min(each, 0) if reboots else each)


def test_a_clock_that_the_first_format_left_a_year_ahead_returns(tmp_path):
    host = Host(tmp_path)
    stored = {"version": 1, "boot_id": "a", "uptime": 400.0, "system": START - 100, "ours": START - 100 + YEAR}
    (tmp_path / "clock.json").write_text(json.dumps(stored))
    host.start()
    assert (host.clock(), host.clock.step_s) == (START, -YEAR)


@pytest.mark.parametrize("reboots", [False, True])
@pytest.mark.parametrize("step_s", STEPS)
def test_a_wrong_clock_ages_nothing_and_only_delays_what_is_due(tmp_path, step_s, reboots):
    host = Host(tmp_path)
    host.run(40 * DAY)
    assert host.clock.ago(30 * DAY) == START + 10 * DAY
    host.restart(0, step_s, reboots)
    host.run(HOUR)
    assert host.clock.ago(30 * DAY) <= START + 10 * DAY + HOUR
    host.restart(0, -step_s, reboots)
    host.run(29 * DAY)
    assert host.clock.ago(30 * DAY) <= host.system - 30 * DAY + min(step_s, 0)
    host.run(DAY + 1)
    assert host.clock.ago(30 * DAY) == host.system - 30 * DAY


def test_nothing_ages_until_a_directory_without_a_record_has_been_in_use_that_long(tmp_path):
    host = Host(tmp_path)
    host.run(DAY - 1)
    assert host.clock.ago(DAY) == 0
    host.run(11)
    assert host.clock.ago(DAY) == START + 10


def test_a_daemon_that_restarts_all_the_time_still_ages_things_and_keeps_a_small_file(tmp_path, monkeypatch):
    monkeypatch.setattr("collector.service.steady_clock._MOST_RUNS", 20)
    host = Host(tmp_path)
    for _ in range(100):
        host.run(HOUR)
        host.restart(1)
    assert host.system - DAY - 100 <= host.clock.ago(DAY) <= host.system - DAY
    assert len(json.loads((tmp_path / "clock.json").read_text())["runs"]) <= 21


def test_the_second_format_opens_with_the_time_that_has_been_run(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "store" / "format-4" / "clock.json", tmp_path)
    assert Host(tmp_path).clock.ago(30 * DAY) == START - 31 * DAY  # a day of it was downtime


def test_a_damaged_file_leaves_the_systems_time(tmp_path):
    (tmp_path / "clock.json").write_bytes(b"\0\xff")
    assert Host(tmp_path).clock() == START
