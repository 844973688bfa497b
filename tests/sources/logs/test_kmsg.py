import os
import tracemalloc

import pytest

from collector.model.log_events import MAX_EVENTS
from collector.sources.logs import kmsg
from collector.sources.logs.kmsg import KernelLog
from tests.facts import FATAL

BOOT, PORTS = 1_800_000_000.0, {"0000:4f:00.0": "mlx5_2"}
ADAPTER = "mlx5_core 0000:4f:00.0: "


def record(sequence, seconds, text=FATAL, priority=3):
    return f"{priority},{sequence},{round(seconds * 1e6)},-;{text}\n SUBSYSTEM=pci\n DEVICE=+pci:0000:4f:00.0\n"


@pytest.fixture
def follow(tmp_path):
    logs = []

    def make(*records):
        append(tmp_path, *records)
        logs.append(KernelLog(tmp_path / "kmsg", "0123456789ab", lambda: BOOT, tmp_path / "pci"))
        return logs[-1]

    yield make
    for each in logs:
        each.close()


def append(folder, *records):
    with (folder / "kmsg").open("a") as file:
        file.writelines(records)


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


@pytest.mark.parametrize(("entry", "ports"), [("none", ["0000:40:00.0"]), ("physfn", []), ("infiniband", [])])
def test_a_failed_adapter_with_no_port_goes_by_its_address_unless_it_is_left_out(follow, tmp_path, entry, ports):
    (tmp_path / "pci/0000:40:00.0" / entry).mkdir(parents=True)
    log = follow(record(1, 1, FATAL.replace("4f:", "40:")))
    assert [each.port for each in log.read(PORTS, BOOT + 10)] == ports


def test_a_line_waits_for_its_adapter_to_be_found(follow, tmp_path):
    (tmp_path / "pci/0000:4f:00.0/infiniband").mkdir(parents=True)
    log = follow(record(1, 1))
    assert log.read({}, BOOT + 10) == () and [each.port for each in log.read(PORTS, BOOT + 20)] == ["mlx5_2"]


def test_a_flood_gives_one_event_a_minute_and_only_the_latest_are_kept(follow):
    events = follow(*(record(n, n) for n in range(6000))).read(PORTS, BOOT + 6000)
    assert [each.time - BOOT for each in events] == list(range(6000 - 60 * MAX_EVENTS, 6000, 60))


def test_harmless_events_push_out_neither_a_fault_nor_its_end(follow):
    flood = (record(n, n, f"NVRM: Xid (PCI:{n:04x}:01:00): 13, Graphics Exception") for n in range(10, 600))
    events = follow(record(1, 1), record(2, 2, ADAPTER + "health recovery succeeded"), *flood).read(PORTS, BOOT + 600)
    assert [each.kind for each in events] == ["firmware_fatal", "adapter_started", *["xid_application"] * 62]


def test_a_fault_that_returns_within_the_minute_is_news_and_a_link_that_merely_comes_up_is_not(follow):
    lines = [FATAL, ADAPTER + "health recovery succeeded", "mlx5_core 0000:4f:00.0 eth2: Link up", FATAL, FATAL]
    events = follow(*(record(n, n, line) for n, line in enumerate(lines))).read(PORTS, BOOT + 10)
    assert [each.kind for each in events] == ["firmware_fatal", "adapter_started", "firmware_fatal"]


def test_a_huge_line_takes_little_memory_and_nothing_is_claimed_before_the_end(follow, monkeypatch):
    monkeypatch.setattr(kmsg, "_MOST_BLOCKS", 64)
    log = follow(record(1, 1, FATAL + "\x1b[2J" + "x" * 10_000_000), record(2, 100))
    tracemalloc.start()
    try:
        reads = [log.read(PORTS, BOOT + 200) for _ in range(3)]
        assert tracemalloc.get_traced_memory()[1] < 500_000
    finally:
        tracemalloc.stop()
    assert reads[:2] == [None, None]
    assert [each.text for each in reads[2]] == [(FATAL + "?[2J" + "x" * 256)[:256], FATAL]


@pytest.mark.slow
def test_one_read_gets_through_ten_seconds_of_a_flood_to_the_fault_behind_it(follow):
    refused = ADAPTER + "mlx5_cmd_out_err:835:(pid 18): ACCESS_REG(0x805) op_mod(0x1) failed, status bad operation(0x2)"
    log = follow(record(1, 1, refused) * 100_000, record(2, 2))
    assert [each.text for each in log.read(PORTS, BOOT + 10)] == [FATAL]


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
