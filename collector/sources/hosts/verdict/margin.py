"""How much margin FEC has left, by the limits that the engine uses."""

import math
from typing import Any

import numpy as np

from collector.engine.limits import Limit, LinkLimits, fec_limit, link_limits
from collector.engine.ports import fec
from collector.model.catalogue import CATALOGUE, FEC_BINS, Fec
from collector.parsing.times import duration
from collector.sources.common.readings import PortReading
from collector.sources.hosts.verdict.findings import LIFETIME, Findings, Verdict, between_readings

_CORRECTIONS = ("fec_corrected_bits", "fec_corrected_symbols", "fec_corrected_codewords")
_AVERAGES_HIDE = "a lifetime average can hide a new fault or keep an old one"


def check_margin(reading: PortReading) -> Findings:
    """Where the code is in doubt, a port is `ok` only if it would be so with the weaker one."""
    code, weaker = _codes(reading)
    findings = [*_raw_ber(reading, code), *_histogram(reading, code)]
    yield from findings
    if weaker is not None and all(verdict is Verdict.OK for verdict, _ in findings):
        doubts = [*_raw_ber(reading, weaker), *_histogram(reading, weaker)]
        if any(verdict is not Verdict.OK for verdict, _ in doubts):
            named = f"no limits are known for {reading.other_code}" if reading.other_code else "no FEC code is named"
            yield Verdict.UNKNOWN, f"{named}, and these errors are too many for a code weaker than RS544"
    yield from _ber_after_fec(reading, code)


def resends(reading: PortReading) -> bool:
    """Whether the link sends again what FEC cannot mend."""
    return bool(_limits(reading, _codes(reading)[0]).retries)


def _codes(reading: PortReading) -> tuple[Fec, Fec | None]:
    """The link's code or the strongest that it may have; and, if that is not certain, the weakest."""
    values = reading.values
    if "fec" in values:
        return Fec(int(values["fec"])), None
    if reading.other_code:
        return Fec.RS544, Fec.NONE
    bins = [(CATALOGUE[name].bins or (0, 0), count) for name, count in values.items()]
    if any(low > 7 and count for (low, _), count in bins):
        return Fec.RS544, None
    if "speed_gbps" in values:
        usual = fec.code_that_corrects if any(map(values.get, _CORRECTIONS)) else fec.implied_code
        code = Fec(int(usual(values["speed_gbps"], values.get("lanes", math.nan))))
        may_be_pam4 = values["speed_gbps"] == 100 and "lanes" not in values
        return (Fec.RS544, code) if may_be_pam4 else (code, None)
    # Switches list sixteen bins for any code, but a tail that stops well before bin 7 was not cut off there.
    has_long_histogram = any(high > 7 for (_, high), _ in bins) and not values.get("fec_bin_7")
    return Fec.RS544, None if has_long_histogram else Fec.RS528


def _limits(reading: PortReading, code: Fec) -> LinkLimits:
    known: dict[str, Any] = {
        name: reading.values.get(name, math.nan)
        for name in ("speed_gbps", "lanes", "medium", "link_retry", "infiniband")
    }
    return link_limits(code, **known)


def _grade(ber: float, limit: Limit) -> Verdict:
    # A BER that is printed as 3E-5 has reached a limit that was computed as 3.0000000000000004e-5.
    ber *= 1 + 1e-9
    return Verdict.BAD if ber >= limit.bad else Verdict.SUSPECT if ber >= limit.suspect else Verdict.OK


def _raw_ber(reading: PortReading, code: Fec) -> Findings:
    values, limit = reading.values, _limits(reading, code).raw
    against = f"against a limit of {float(limit.bad):.2g}"
    if code != Fec.NONE:
        against += f" and a FEC limit of {float(fec_limit(code)):g}"
    if (recent := _recent_ber(reading, code)) is not None:
        yield _grade(recent, limit), f"pre-FEC BER was {recent:.2g} {between_readings(reading)}, {against}"
        return
    ber, window = values.get("pre_fec_ber"), values.get("ber_window_s")
    if ber is not None and not window:
        yield _grade(ber, limit), f"pre-FEC BER is {ber:.2g}, {against}"
        return
    if ber is None and values.get("fec_received_bits") and "fec_corrected_bits" in values:
        ber = values["fec_corrected_bits"] / values["fec_received_bits"]
    if ber is not None:
        since = f"over {duration(window)}" if window else "since the last clear"
        yield _grade(ber, limit), f"pre-FEC BER averages {ber:.2g} {since}, {against}; {_AVERAGES_HIDE}"


def _recent_ber(reading: PortReading, code: Fec) -> float | None:
    bits: float = reading.rises.get("fec_received_bits", 0)
    if not bits and reading.seconds_between and "speed_gbps" in reading.values:
        bits = reading.seconds_between * float(fec.line_rate(reading.values["speed_gbps"], code))
    return reading.rises["fec_corrected_bits"] / bits if bits and "fec_corrected_bits" in reading.rises else None


def _ber_after_fec(reading: PortReading, code: Fec) -> Findings:
    """An average after FEC is a total of errors by another name, and so it is never `bad`."""
    limits = _limits(reading, code)
    for name, limit in (("effective", limits.effective), ("symbol", limits.symbol)):
        ber = reading.values.get(f"{name}_ber", 0)
        if _grade(ber, limit) is not Verdict.OK and f"{name}_errors" not in reading.old_totals:
            yield Verdict.SUSPECT, f"{name} BER is {ber:.2g}, against a limit of {float(limit.bad):g}"


def _histogram(reading: PortReading, code: Fec) -> Findings:
    counts, highest = np.zeros(len(FEC_BINS)), (0, 0)
    for name, count in reading.values.items():
        if (bins := CATALOGUE[name].bins) and count:
            counts[bins[0]] += count
            highest = max(highest, bins)
    if not highest[0]:
        return
    code = code or Fec.RS528
    correctable = int(fec.correctable_symbols(code))
    size = str(highest[0]) if highest[0] == highest[1] else f"{highest[0]} to {highest[1]}"
    worst = f"the worst codewords had {size} bad symbols, of the {correctable} that FEC corrects"
    # Without bin 0 the number of codewords is not known.
    lost = float(fec.extrapolated_losses(counts[None], code)[0]) / counts.sum() if counts[0] else 0.0
    loss = float(fec.frame_loss_ratio(lost, reading.values.get("speed_gbps", 100)))
    if loss >= _limits(reading, code).suspect_frame_loss() or highest[0] >= correctable - 2:
        yield Verdict.SUSPECT, f"little FEC margin: {worst}; {LIFETIME}"
    else:
        yield Verdict.OK, worst
