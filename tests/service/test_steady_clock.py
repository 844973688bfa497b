import pytest

from collector.model.component_health import ComponentHealth
from collector.service.steady_clock import Machine, SteadyClock
from collector.wire.client import BACKLOG_S

HOUR, START = 3600, 1_800_000_000.0


class Host:
    def __init__(self, folder):
        self.folder, self.system, self.uptime, self.boot_id, self.health = folder, START, 500.0, "a", ComponentHealth()
        self.start()

    def start(self):
        self.clock = SteadyClock(self.folder, Machine(lambda: self.system, lambda: self.uptime, self.boot_id))

    def wait(self, seconds, step_s=0):
        self.system, self.uptime = self.system + seconds + step_s, self.uptime + seconds

    def run(self, seconds, step_s=0):
        self.wait(seconds, step_s)
        self.clock.tend(self.health)


@pytest.mark.parametrize("step_s", [-HOUR, HOUR])
def test_a_step_is_made_up_for_slowly_and_shows_until_then(tmp_path, step_s):
    host = Host(tmp_path)
    host.run(10, step_s)
    assert host.clock() == START + 10 and "60 min" in host.health.problems["clock"]
    host.run(120)
    assert host.clock() == pytest.approx(START + 130 + step_s / 360, abs=0.01)
    host.run(12 * HOUR)
    assert host.clock() == pytest.approx(host.system, abs=0.01) and host.health.problems["clock"] is None


@pytest.mark.parametrize(
    ("step_s", "reboots", "passed_s"),
    [
        (0, False, 300),
        (0, True, 300),
        (-100, False, 300),
        (100, False, 300),
        (HOUR, False, 300 + HOUR),
        (-HOUR, True, BACKLOG_S + 10),
    ],
)
def test_a_restart_follows_a_long_step_forward_and_never_one_back(tmp_path, step_s, reboots, passed_s):
    host = Host(tmp_path)
    host.wait(300, step_s)
    if reboots:
        host.boot_id, host.uptime = "b", 20.0
    host.start()
    assert host.clock() == pytest.approx(START + passed_s, abs=0.01)


def test_a_reboot_while_the_gap_is_closing_does_not_widen_it(tmp_path):
    host = Host(tmp_path)
    host.run(10, -HOUR)
    host.wait(120)
    host.boot_id, host.uptime = "b", 20.0
    host.start()
    assert host.clock() - host.system == pytest.approx(HOUR - 10, abs=0.01)


def test_a_damaged_file_leaves_the_systems_time(tmp_path):
    (tmp_path / "clock.json").write_bytes(b"\0\xff")
    assert Host(tmp_path).clock() == START
