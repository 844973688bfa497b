"""Counters: totals since some clear long ago, and their rise where the port was read twice."""

from collections.abc import Sequence
from statistics import median_high

from collector.sources.common.readings import PortReading
from collector.sources.hosts.verdict.findings import LIFETIME, Findings, Verdict, between_readings, by_lane
from collector.sources.hosts.verdict.margin import resends

LOSSES = ("crc_errors", "symbol_errors", "fec_uncorrectable_codewords")
TROUBLES = ("nvlink_replays", "nvlink_recoveries", "pfc_watchdog_events")
# A busy and healthy fabric has these too.
_OF_LOAD = ("rx_discards", "tx_discards", "retransmissions", "ack_timeouts")
_ORDINARY_LINK_DOWNS = 2  # bring-up and a reboot of the peer
_BAD_RISES = {**dict.fromkeys(LOSSES, 10), "link_downs": 3}
_SUSPECT_PAUSED_SHARE = 0.5


def check_totals(reading: PortReading, like_link_downs: Sequence[float]) -> Findings:
    """`like_link_downs` are those of the other ports that reboots hit as they hit this one."""
    values = reading.values
    errors = {name: values.get(name, 0) for name in (*LOSSES, *TROUBLES)} | reading.other_errors
    harmless = {name: values.get(name, 0) for name in _OF_LOAD}
    # Symbol errors, where a port has them, are what remains of these.
    (harmless if "symbol_errors" in values else errors)["effective_errors"] = values.get("effective_errors", 0)
    if resends(reading):
        harmless |= {
            name: errors.pop(name) for name in ("effective_errors", "fec_uncorrectable_codewords") if name in errors
        }

    downs, usual = values.get("link_downs", 0), _usual_link_downs(like_link_downs)
    is_odd = downs > 1.5 * usual + _ORDINARY_LINK_DOWNS or "link_downs" in reading.saturated
    if is_odd or reading.rises.get("link_downs"):
        errors["link_downs"] = downs
    elif downs > _ORDINARY_LINK_DOWNS:
        yield Verdict.OK, f"link_downs {downs:,}, about as many as on like ports: reboots, and no fault of this cable"

    yield from _judge(reading, errors, are_errors=True)
    if is_odd and usual:
        yield Verdict.OK, f"like ports have about {usual:,} link downs"
    yield from _judge(reading, harmless, are_errors=False)
    yield from _weak_lane(reading)
    yield from _pauses(reading)


def _usual_link_downs(counts: Sequence[float]) -> float:
    """Where most ports have many, the upper quartile: their switches may have been up for different times."""
    if len(counts) < 2:
        return 0
    middle = median_high(counts)
    return middle if middle <= _ORDINARY_LINK_DOWNS else sorted(counts)[len(counts) * 3 // 4]


def _judge(reading: PortReading, totals: dict[str, float], are_errors: bool) -> Findings:
    old, still, lifetime = [], [], []
    for name, count in totals.items():
        if rise := reading.rises.get(name):
            verdict = Verdict.BAD if name in _BAD_RISES and rise >= _BAD_RISES[name] else Verdict.SUSPECT
            yield verdict if are_errors else Verdict.OK, f"{name} rose by {rise:,} {between_readings(reading)}"
        elif count and name in reading.old_totals:
            old.append(f"{name} {count:,}")
        elif count and reading.rises.get(name) == 0 and name not in reading.saturated:
            still.append(f"{name} {count:,}")
        elif count:
            lifetime.append(f"{name} {count:,}")
    verdict = Verdict.SUSPECT if are_errors else Verdict.OK
    if lifetime:
        yield verdict, f"{', '.join(lifetime)}; {LIFETIME}"
    if still:
        yield verdict, f"{', '.join(still)}; no rise between two readings, which may be only seconds apart"
    if old:
        yield Verdict.OK, f"{', '.join(old)}; these are old, with no rise {between_readings(reading)}"


def _weak_lane(reading: PortReading) -> Findings:
    lanes = by_lane(reading, "fec_corrected_bits")
    total = sum(lanes.values())
    # Healthy lanes differ tenfold, and a handful of errors says nothing.
    if len(lanes) > 1 and total >= 10_000 and (share := max(lanes.values()) / total) >= 0.95:
        has_losses = any(reading.values.get(name) and name not in reading.old_totals for name in LOSSES)
        lane = max(lanes, key=lanes.__getitem__)
        yield (
            Verdict.SUSPECT if has_losses else Verdict.OK,
            f"lane {lane} has {share:.1%} of the {total:,} corrected bits, so one lane is far the weakest",
        )


def _pauses(reading: PortReading) -> Findings:
    names = [
        name for name, count in reading.values.items() if count and name.startswith(("pfc_rx", "pfc_tx", "pause_"))
    ]
    timed = {name: reading.rises[name] for name in names if "_us" in name and name in reading.rises}
    if timed and reading.seconds_between:
        name = max(timed, key=timed.__getitem__)
        share = min(timed[name] / 1e6 / reading.seconds_between, 1)
        verdict = Verdict.SUSPECT if share >= _SUSPECT_PAUSED_SHARE else Verdict.OK
        yield verdict, f"{name} shows the link paused for {share:.0%} of the time {between_readings(reading)}"
    elif names:
        kind = "PFC" if any(name.startswith("pfc") for name in names) else "link-wide flow control"
        yield Verdict.OK, f"{kind} has paused this link, which is normal under load; only a rate can show a storm"
