"""Errors that have no time to them: totals since some clear long ago, and rises. Only a detector can call them bad."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from collector.engine.analysis.fault import Grade
from collector.engine.limits import ORDINARY_LINK_DOWNS
from collector.engine.ports.fec import bad_lane
from collector.model.catalogue import LANES, PRIORITIES
from collector.parsing.times import duration
from collector.sources.common.readings import PortReading

Reasons: TypeAlias = Iterator[tuple[Grade, str]]

LIFETIME = "a lifetime total cannot prove a present fault: read it again later, and see whether it rises"
COUNTED_LOSSES = ("crc_errors", "symbol_errors", "fec_uncorrectable_codewords")
TROUBLES = ("nvlink_replays", "nvlink_recoveries", "pfc_watchdog_events")
# A busy and healthy fabric has these too.
_OF_LOAD = ("rx_discards", "tx_discards", "retransmissions", "ack_timeouts")
_FEWEST_TO_COMPARE_LANES = 10_000


def check_totals(reading: PortReading, usual_downs: float, retries: bool) -> Reasons:
    """`usual_downs` are the link downs of the ports that reboots hit as they hit this one."""
    values = reading.values
    errors = {name: values.get(name, 0) for name in (*COUNTED_LOSSES, *TROUBLES)} | reading.other_errors
    harmless = {name: values.get(name, 0) for name in _OF_LOAD}
    # A priority that has ever been paused is meant to lose nothing.
    for priority in PRIORITIES:
        is_lossless = any(values.get(f"pfc_{way}_frames_p{priority}") for way in ("rx", "tx"))
        (errors if is_lossless else harmless)[f"rx_discards_p{priority}"] = values.get(f"rx_discards_p{priority}", 0)
    # Symbol errors, where a port has them, are what remains of these.
    (harmless if "symbol_errors" in values or retries else errors)["effective_errors"] = values.get(
        "effective_errors", 0
    )
    if retries:
        harmless["fec_uncorrectable_codewords"] = errors.pop("fec_uncorrectable_codewords")

    downs = values.get("link_downs", 0)
    is_odd = downs > 1.5 * usual_downs + ORDINARY_LINK_DOWNS or "link_downs" in reading.saturated
    if is_odd or reading.rises.get("link_downs"):
        errors["link_downs"] = downs
    elif downs > ORDINARY_LINK_DOWNS:
        yield Grade.OK, f"link_downs {downs:,}, about as many as on like ports: reboots, and no fault of this cable"

    yield from _list(reading, errors, Grade.SUSPECT)
    if is_odd and usual_downs:
        yield Grade.OK, f"like ports have about {usual_downs:,} link downs"
    yield from _list(reading, harmless, Grade.OK)
    yield from _weak_lane(reading)
    paused = [name for name, count in values.items() if count and name.startswith(("pfc_rx", "pfc_tx", "pause_"))]
    if paused and not reading.seconds_between:
        kind = "PFC" if any(name.startswith("pfc") for name in paused) else "link-wide flow control"
        yield Grade.OK, f"{kind} has paused this link, which is normal under load; only a rate can show a storm"


def by_lane(reading: PortReading, name: str) -> dict[int, float]:
    return {lane: reading.values[key] for lane in LANES if (key := f"{name}_lane{lane}") in reading.values}


def between_readings(reading: PortReading) -> str:
    return "between two readings" + (f" {duration(reading.seconds_between)} apart" if reading.seconds_between else "")


def _list(reading: PortReading, totals: dict[str, float], grade: Grade) -> Reasons:
    old, still, lifetime = [], [], []
    for name, count in totals.items():
        if rise := reading.rises.get(name):
            yield grade, f"{name} rose by {rise:,} {between_readings(reading)}"
        elif count and name in reading.old_totals:
            old.append(f"{name} {count:,}")
        elif count and rise == 0 and name not in reading.saturated:
            still.append(f"{name} {count:,}")
        elif count:
            lifetime.append(f"{name} {count:,}")
    if lifetime:
        yield grade, f"{', '.join(lifetime)}; {LIFETIME}"
    if still:
        yield grade, f"{', '.join(still)}; no rise between two readings, which may be only seconds apart"
    if old:
        yield Grade.OK, f"{', '.join(old)}; these are old, with no rise {between_readings(reading)}"


def _weak_lane(reading: PortReading) -> Reasons:
    """Healthy lanes differ tenfold, so this matters only beside losses."""
    lanes = by_lane(reading, "fec_corrected_bits")
    if (total := sum(lanes.values())) < _FEWEST_TO_COMPARE_LANES:
        return
    if (lane := bad_lane(np.array(list(map(lanes.get, LANES)), float))) is not None:
        has_losses = any(reading.values.get(name) and name not in reading.old_totals for name in COUNTED_LOSSES)
        share = f"lane {lane} has {lanes[lane] / total:.1%} of the {total:,} corrected bits"
        yield Grade.SUSPECT if has_losses else Grade.OK, share
