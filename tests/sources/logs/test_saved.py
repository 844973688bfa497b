import json
from datetime import UTC, datetime

import pytest

from collector.model.log_events import since_last_boot
from collector.sources.logs.saved import MOST_EVENTS, scan_kernel_log
from tests.facts import FATAL

NOW = datetime(2027, 1, 2, tzinfo=UTC).timestamp()
THEN = datetime(2026, 3, 9, 12, 32, 47, tzinfo=UTC).timestamp()
STARTED = "mlx5_core 0000:4f:00.0: firmware version: 28.43.2026"
XID = "NVRM: Xid (PCI:0000:9b:00): 79, pid=1, GPU has fallen off the bus."


def scan(*lines):
    return scan_kernel_log([f"{line}\n" for line in lines], NOW)


@pytest.mark.parametrize(
    ("prefix", "host", "time"),
    [
        ("", "", 0),
        ("[  445.500000] ", "", 445.5),
        ("[  445.500000][   T12] ", "", 445.5),
        ("[  445.500000 <    0.000021>] ", "", 445.5),
        ("\x1b[32m[  445.500000] \x1b[0m", "", 445.5),
        ("<3>[  445.500000] ", "", 445.5),
        ("kern  :err   : [  445.500000] ", "", 445.5),
        ("3,811,445500000,-;", "", 445.5),
        ("[Mon Mar  9 12:32:47 2026] ", "", THEN),
        ("[Mo Mär  9 12:32:47 2026] ", "", 0),
        ("[Mar 9 12:32] ", "", THEN - 47),
        ("[  +0.000021] ", "", 0),
        ("2026-03-09T13:32:47,000000+01:00 ", "", THEN),
        ("gpu02: [  445.500000] ", "gpu02", 445.5),
        ("Mar 09 12:32:47 gpu02 kernel: ", "gpu02", THEN),
        ("Mar 09 12:32:47 kernel: ", "", THEN),
        ("Mar  9 12:32:47.000000 gpu02 kernel: [  445.500000] ", "gpu02", THEN),
        ("/var/log/kern.log:Mar  9 12:32:47 gpu02 kernel: ", "gpu02", THEN),
        ("2026-03-09T12:32:47+0000 gpu02 kernel: ", "gpu02", THEN),
        ("Mon 2026-03-09 12:32:47 UTC gpu02 kernel: ", "gpu02", THEN),
        (f"{THEN:.6f} gpu02 kernel: ", "gpu02", THEN),
        ("[  445.500000] gpu02 kernel: ", "gpu02", 445.5),
        ("<3>1 2026-03-09T12:32:47Z gpu02 kernel - - - ", "gpu02", THEN),
    ],
)
def test_layouts(prefix, host, time):
    ((name, log),) = scan(prefix + FATAL + "\r").items()
    (event,) = log.events
    assert (name, event.kind, event.text, event.address) == (host, "firmware_fatal", FATAL, "0000:4f:00.0")
    assert event.time == pytest.approx(time, abs=0.01)


@pytest.mark.parametrize(
    "prefix", ["Mar 09 12:32:47 gpu02 bash[7]: ", "11,811,445500000,-;", "<11>[ 1.000000] ", "echo "]
)
def test_a_program_cannot_speak_for_the_kernel(prefix):
    assert not any(log.events for log in scan(prefix + FATAL).values())


def test_each_host_of_a_journal_has_its_own_log_even_if_quiet():
    logs = scan(f"Mar 09 12:32:47 gpu01 kernel: all is well\nMar 09 12:32:47 gpu02 kernel: {XID}")
    assert {host: len(log.events) for host, log in logs.items()} == {"gpu01": 0, "gpu02": 1}


def entry(seconds, boot, text):
    fields = {"MESSAGE": text, "_HOSTNAME": "gpu02", "_BOOT_ID": boot}
    return json.dumps(fields | {"__REALTIME_TIMESTAMP": str(round((THEN + seconds) * 1e6))})


JOURNAL = [f"Mar 09 12:00:00 gpu02 kernel: {XID}", "-- Boot 0123 --", f"Mar 09 12:30:00 gpu02 kernel: {STARTED}"]


@pytest.mark.parametrize(
    "lines",
    [
        JOURNAL,
        JOURNAL[::-1],
        [f"[ 900.000000] {XID}", "[   0.000000] Linux version 6.8.0", f"[   9.000000] {STARTED}"],
        [XID, "Linux version 6.8.0", STARTED],
        [entry(0, "a", XID), entry(500, "b", STARTED)],
    ],
)
def test_boots_are_told_apart(lines):
    (log,) = scan(*lines).values()
    assert [each.kind for each in log.events] == ["xid_gpu", "booted", "adapter_started"]
    assert [each.kind for each in since_last_boot(log.events)] == ["adapter_started"]


def test_a_flood_of_harmless_events_leaves_the_fault():
    flood = [f"[{60 * n}.0] NVRM: Xid (PCI:{n:04x}:01:00): 13, Graphics Exception" for n in range(1, 1200)]
    (log,) = scan(f"[1.0] {FATAL}", "\n".join(flood)).values()
    assert len(log.events) == MOST_EVENTS and log.events[0].text == FATAL and log.events[-1].text in flood[-1]
