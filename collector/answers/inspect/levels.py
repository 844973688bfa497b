"""Each port's light and FEC margin in words, with the doubts that stand in for the past that a detector would have."""

from collections.abc import Iterator, Sequence
from math import isnan

import numpy as np

from collector.answers.inspect.alarms import failed_module
from collector.answers.inspect.totals import LIFETIME, Reasons, between_readings, by_lane
from collector.engine.analysis.fault import Grade, Proof
from collector.engine.limits import FEWEST_SPARE_SYMBOLS, UNDER_OTHER_LANES_DB, fec_limit
from collector.engine.ports.batch import Batch
from collector.engine.ports.error_ratios import limits_of
from collector.engine.ports.fec import correctable_symbols
from collector.model.catalogue import CATALOGUE, Fec
from collector.parsing.times import duration
from collector.sources.common.readings import NO_LIGHT_DBM, PortReading


def describe_levels(readings: Sequence[PortReading], snapshot: Batch) -> Iterator[Proof]:
    limits, code = limits_of(snapshot), snapshot["fec"]
    most_ber, correctable = fec_limit(code), correctable_symbols(np.where(code == Fec.NONE, Fec.RS528, code))
    for port, reading in enumerate(readings):
        light = list(_light(reading))
        yield from (failed_module(port, reading, text) for grade, text in light if grade is Grade.BAD)
        reasons = [
            *(each for each in light if each[0] is not Grade.BAD),
            *_worst_codewords(reading, int(correctable[port])),
        ]
        for name in ("pre_fec_ber", "module_temp_c"):
            if name in reading.values and isnan(snapshot[name][port]):
                reasons.append((Grade.UNKNOWN, f"{name} is {reading.values[name]:g}, which is no measurement"))
        if not isnan(ber := snapshot["pre_fec_ber"][port]):
            against = f"against a limit of {limits.raw.bad[port]:.2g}"
            against += f" and a FEC limit of {most_ber[port]:g}" if code[port] else ""
            reasons.append((Grade.OK, _raw_ber(reading, ber, not isnan(snapshot["counted_ber"][port]), against)))
        # An average after FEC is a total of errors by another name.
        for stage, limit in (("effective", limits.effective), ("symbol", limits.symbol)):
            ber = reading.values.get(f"{stage}_ber", 0)
            if ber >= limit.suspect[port] and f"{stage}_errors" not in reading.old_totals:
                reasons.append((Grade.SUSPECT, f"{stage} BER is {ber:.2g}, against a limit of {limit.bad[port]:g}"))
        yield from (Proof(port, *reason) for reason in reasons)


def _raw_ber(reading: PortReading, ber: float, is_recent: bool, against: str) -> str:
    window = reading.values.get("ber_window_s")
    if is_recent:
        return f"pre-FEC BER was {ber:.2g} {between_readings(reading)}, {against}"
    if "pre_fec_ber" in reading.values and not window:
        return f"pre-FEC BER is {ber:.2g}, {against}"
    since = f"over {duration(window)}" if window else "since the last clear"
    return (
        f"pre-FEC BER averages {ber:.2g} {since}, {against}; a lifetime average can hide a new fault or keep an old one"
    )


def _worst_codewords(reading: PortReading, correctable: int) -> Reasons:
    hit = [bins for name, count in reading.values.items() if count and (bins := CATALOGUE[name].bins)]
    low, high = max(hit, default=(0, 0))
    size = str(low) if low == high else f"{low} to {high}"
    worst = f"the worst codewords had {size} bad symbols, of the {correctable} that FEC corrects"
    if correctable - low < FEWEST_SPARE_SYMBOLS:
        yield Grade.SUSPECT, f"little FEC margin: {worst}; {LIFETIME}"
    elif low:
        yield Grade.OK, worst


def _light(reading: PortReading) -> Reasons:
    for way, word in (("rx", "receive"), ("tx", "transmit")):
        power, limit = reading.values.get(f"{way}_power_dbm"), reading.values.get(f"{way}_power_low_dbm")
        if power is None:
            continue
        lanes = by_lane(reading, f"{way}_power_dbm")
        level = f"{word} power" + (f" of lane {min(lanes, key=lanes.__getitem__)}" if lanes else "")
        if power <= NO_LIGHT_DBM:
            yield Grade.BAD, f"no light: {level} is at the module's floor of {NO_LIGHT_DBM:g} dBm"
        elif lanes and (gap := max(lanes.values()) - power) >= UNDER_OTHER_LANES_DB:
            yield Grade.SUSPECT, f"{level} is {power:g} dBm, {gap:.1f} dB under the strongest lane"
        elif limit is not None:
            yield Grade.OK, f"{level} is {power:g} dBm, against the module's own limit of {limit:g} dBm"
