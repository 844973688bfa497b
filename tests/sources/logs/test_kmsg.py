import os
import re
import tracemalloc

import pytest

from collector.model.log_events import MAX_EVENTS
from collector.sources.logs.kmsg import KernelLog
from collector.sources.logs.rules import recognise
from tests.facts import FATAL
from tests.support import SHARED

BOOT, PORTS = 1_800_000_000.0, {"0000:4f:00.0": "mlx5_2"}
ADAPTER = "mlx5_core 0000:4f:00.0: "


def record(sequence, seconds, text=FATAL, priority=3):
    return f"{priority},{sequence},{round(seconds * 1e6)},-;{text}\n SUBSYSTEM=pci\n DEVICE=+pci:0000:4f:00.0\n"


@pytest.fixture
def follow(tmp_path):
    logs = []

    def make(*records):
        append(tmp_path, *records)
        logs.append(KernelLog(tmp_path / "kmsg", "0123456789ab", lambda: BOOT))
        return logs[-1]

    yield make
    for each in logs:
        each.close()


def append(folder, *records):
    with (folder / "kmsg").open("a") as file:
        file.writelines(records)


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        (FATAL, "firmware_fatal"),
        (ADAPTER + "mlx5_health_try_recover:1:(pid 9): health recovery succeeded", "adapter_started"),
        (ADAPTER + "firmware version: 28.43.2026", "adapter_started"),
        (ADAPTER + "Health issue observed, irisc not responding, severity(3) ERROR:", "firmware_fatal"),
        (ADAPTER + "Health issue observed, High temperature, severity(3) ERROR:", None),
        (ADAPTER + "Health issue observed, firmware internal error, severity(6) INFO:", None),
        (ADAPTER + "Detected insufficient power on the PCIe slot (27W).", None),
        ("bnxt_en 0000:4f:00.0 eth2: Detected firmware fatal condition, initiating reset", "firmware_fatal"),
        ("nvme 0000:4f:00.0: Fatal error 1 detected", None),
        (f"audit: comm={FATAL}", None),
    ],
)
def test_rules(line, kind):
    assert recognise(line) == (kind and (kind, "0000:4f:00.0"))


@pytest.mark.shared
def test_of_the_captured_logs_only_that_of_a_firmware_fault_has_one():
    def has_fault(path):
        found = (recognise(re.sub(r"^(\[.*?\] |\S*?;)", "", line)) for line in path.read_text().splitlines())
        return any(each and each[0] == "firmware_fatal" for each in found)

    logs = sorted((SHARED / "data/logs").glob("[dk]m*sg-*.log"))
    assert len(logs) > 5 and [each.name for each in logs if has_fault(each)] == ["dmesg-mlx5-firmware.log"]


def test_a_line_keeps_its_id_and_its_time_when_the_agent_restarts(follow):
    (event,) = follow(record(7, 100)).read(PORTS, BOOT + 5000)
    assert event == ("01234567-7", BOOT + 100, "firmware_fatal", FATAL, "mlx5_2", "0000:4f:00.0")
    assert follow().read(PORTS, BOOT + 9000) == (event,)


def test_a_new_line_is_dated_since_the_last_look_however_the_logs_clock_has_drifted(follow, tmp_path):
    log = follow()
    assert log.read(PORTS, BOOT + 5000) == ()
    append(tmp_path, record(7, 4000)[:30])
    assert log.read(PORTS, BOOT + 5010) == ()
    append(tmp_path, record(7, 4000)[30:])
    assert [each.time for each in log.read(PORTS, BOOT + 5020)] == [BOOT + 5010]


def test_lines_of_programs_and_of_other_functions_are_no_events(follow):
    log = follow(record(1, 1, priority=11), record(2, 2, FATAL.replace("00.0", "00.2")))
    assert log.read(PORTS, BOOT + 10) == ()


def test_a_flood_gives_one_event_a_minute_and_only_the_latest_are_kept(follow):
    events = follow(*(record(n, n) for n in range(6000))).read(PORTS, BOOT + 6000)
    assert [each.time - BOOT for each in events] == list(range(6000 - 60 * MAX_EVENTS, 6000, 60))


def test_a_huge_line_takes_little_memory_and_nothing_is_claimed_before_the_end(follow):
    log = follow(record(1, 1, FATAL + "\x1b[2J" + "x" * 10_000_000), record(2, 100))
    tracemalloc.start()
    try:
        reads = [log.read(PORTS, BOOT + 200) for _ in range(3)]
        assert tracemalloc.get_traced_memory()[1] < 500_000
    finally:
        tracemalloc.stop()
    assert reads[:2] == [None, None]
    assert [each.text for each in reads[2]] == [(FATAL + "?[2J" + "x" * 256)[:256], FATAL]


def test_the_device_is_read_on_after_lost_records_and_until_it_would_block(follow, monkeypatch):
    log, replies = follow(), [BrokenPipeError(), record(9, 9).encode(), BlockingIOError()]

    def read(descriptor, size):
        assert size >= 8192
        if isinstance(reply := replies.pop(0), OSError):
            raise reply
        return reply

    with monkeypatch.context() as patch:
        patch.setattr(os, "read", read)
        assert len(log.read(PORTS, BOOT + 10)) == 1


def test_a_log_that_cannot_be_read_is_not_a_quiet_one(tmp_path, caplog):
    log = KernelLog(tmp_path / "kmsg", "")
    assert [log.read(PORTS, BOOT), log.read(PORTS, BOOT)] == [None, None]
    assert len(caplog.records) == 1
