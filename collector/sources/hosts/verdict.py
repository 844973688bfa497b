"""What one reading says of a port. A level is of the present; a counter is a total since some clear long ago."""

from collections.abc import Iterator
from enum import IntEnum
from typing import TypeAlias

import numpy as np

from collector.engine.ports import fec
from collector.model.catalogue import CATALOGUE, FEC_BINS, LANES, Fec
from collector.sources.hosts.reading import NO_LIGHT_DBM, Reading

# For RS544; other codes scale with their own limit.
BAD_BER, SUSPECT_BER = 3e-5, 1e-5
HOT_C = 70.0
_SUSPECT_FRAME_LOSS = 6.2e-11  # IEEE 802.3's budget for a whole link
_LANE_GAP_DB = 3.0
_ORDINARY_LINK_DOWNS = 2  # bring-up and a reboot of the peer
_LOSSES = ("crc_errors", "symbol_errors", "fec_uncorrectable_codewords", "nvlink_replays", "nvlink_recoveries")
_EVIDENCE = {*_LOSSES, "oper_up", "link_downs", "pre_fec_ber", "rx_power_dbm", "module_temp_c", "fec_corrected_bits"}
_LIFETIME = "a lifetime total cannot prove a present fault: read it again later, and see whether it rises"


class Verdict(IntEnum):
    """The gravest finding is the port's verdict."""

    OK = 0
    UNKNOWN = 1
    SUSPECT = 2
    BAD = 3


_Findings: TypeAlias = Iterator[tuple[Verdict, str]]


def judge(reading: Reading) -> tuple[Verdict, list[str]]:
    if reading.values.get("admin_up") == 0:
        return Verdict.UNKNOWN, ["the port is disabled, so there is no link to judge"]
    checks = (_link, _optics, _error_ratio, _histogram, _lanes, _totals, _blind_spots)
    findings = sorted((finding for check in checks for finding in check(reading)), key=lambda finding: -finding[0])
    if not findings:
        return Verdict.OK, ["nothing in these values points to a fault"]
    return findings[0][0], list(dict.fromkeys(reason for _, reason in findings))


def _link(reading: Reading) -> _Findings:
    if reading.values.get("oper_up") == 0:
        yield Verdict.SUSPECT, "the link is down, which is a fault if the port is meant to be in use"
    yield from ((Verdict.BAD, alarm) for alarm in reading.alarms)
    yield from ((Verdict.SUSPECT, warning) for warning in reading.warnings)


def _optics(reading: Reading) -> _Findings:
    values = reading.values
    for way, word in (("rx", "receive"), ("tx", "transmit")):
        power, limit = values.get(f"{way}_power_dbm"), values.get(f"{way}_power_low_dbm")
        if power is None:
            continue
        lanes = _by_lane(reading, f"{way}_power_dbm")
        level = f"{word} power" + (f" of lane {min(lanes, key=lanes.__getitem__)}" if lanes else "")
        if power <= NO_LIGHT_DBM:
            yield Verdict.BAD, f"no light: {level} is at the module's floor of {NO_LIGHT_DBM:g} dBm"
        elif limit is not None and power < limit:
            yield Verdict.BAD, f"{level} is {power:g} dBm, under the module's own limit of {limit:g} dBm"
        elif lanes and (gap := max(lanes.values()) - power) >= _LANE_GAP_DB:
            yield Verdict.SUSPECT, f"{level} is {power:g} dBm, {gap:.1f} dB under the strongest lane"
        elif limit is not None:
            yield Verdict.OK, f"{level} is {power:g} dBm, {power - limit:.1f} dB above the module's own limit"
    hottest = values.get("module_temp_high_c", HOT_C)
    if values.get("module_temp_c", -273) >= hottest:
        yield Verdict.BAD, f"the module is at {values['module_temp_c']:g} C; its limit is {hottest:g} C"


def _error_ratio(reading: Reading) -> _Findings:
    values, code = reading.values, _code(reading)
    ber = values.get("pre_fec_ber")
    if ber is None and values.get("fec_received_bits") and "fec_corrected_bits" in values:
        ber = values["fec_corrected_bits"] / values["fec_received_bits"]
    if ber is None or code == Fec.NONE:
        return
    limit = float(fec.ber_limit(code))
    scaled = ber * (fec.RS544_BER_LIMIT / limit)
    verdict = Verdict.BAD if scaled >= BAD_BER else Verdict.SUSPECT if scaled >= SUSPECT_BER else Verdict.OK
    span = f"over {reading.seconds_since_clear / 3600:.1f} h" if reading.seconds_since_clear else "since the last clear"
    yield (
        verdict,
        f"pre-FEC BER averages {ber:.2g} {span}, against a FEC limit of {limit:g}; "
        "a lifetime average can hide a new fault or keep an old one",
    )


def _histogram(reading: Reading) -> _Findings:
    counts, highest = np.zeros(len(FEC_BINS)), (0, 0)
    for name, count in reading.values.items():
        if (bins := CATALOGUE[name].bins) and count:
            counts[bins[0]] += count
            highest = max(highest, bins)
    if not highest[0]:
        return
    code = _code(reading) or Fec.RS544
    correctable = int(fec.correctable_symbols(code))
    size = str(highest[0]) if highest[0] == highest[1] else f"{highest[0]} to {highest[1]}"
    worst = f"the worst codewords had {size} bad symbols, of the {correctable} that FEC corrects"
    # Without bin 0 the number of codewords is not known.
    lost = float(fec.extrapolated_losses(counts[None], code)[0]) / counts.sum() if counts[0] else 0.0
    loss = float(fec.frame_loss_ratio(lost, reading.values.get("speed_gbps", 100)))
    if loss > _SUSPECT_FRAME_LOSS or highest[0] >= correctable - 2:
        yield Verdict.SUSPECT, f"little FEC margin: {worst}; {_LIFETIME}"
    else:
        yield Verdict.OK, worst


def _lanes(reading: Reading) -> _Findings:
    lanes = _by_lane(reading, "fec_corrected_bits")
    total = sum(lanes.values())
    # Healthy lanes differ tenfold, and a handful of errors says nothing.
    if len(lanes) > 1 and total >= 10_000 and (share := max(lanes.values()) / total) >= 0.95:
        verdict = Verdict.SUSPECT if any(reading.values.get(name) for name in _LOSSES) else Verdict.OK
        lane = max(lanes, key=lanes.__getitem__)
        yield verdict, f"lane {lane} has {share:.1%} of the {total:,} corrected bits, so one lane is far the weakest"


def _totals(reading: Reading) -> _Findings:
    values = reading.values
    counts = {name: values.get(name, 0) for name in (*_LOSSES, "pfc_watchdog_events")} | reading.other_errors
    if values.get("link_downs", 0) > _ORDINARY_LINK_DOWNS:
        counts["link_downs"] = values["link_downs"]
    for verdict, totals in (
        (Verdict.SUSPECT, counts),
        (Verdict.OK, {name: values.get(name, 0) for name in ("rx_discards", "tx_discards")}),
    ):
        if listed := ", ".join(f"{name} {count:,}" for name, count in totals.items() if count):
            yield verdict, f"{listed}; {_LIFETIME}"
    if any(count for name, count in values.items() if name.startswith(("pfc_rx", "pfc_tx"))):
        yield Verdict.OK, "PFC has paused this link, which is normal under load; only a rate can show a storm"


def _blind_spots(reading: Reading) -> _Findings:
    for name in sorted(reading.saturated):
        yield Verdict.UNKNOWN, f"{name} is saturated: it is stuck at its top, and shows no new event until cleared"
    has_evidence = reading.other_errors or any(
        name in _EVIDENCE or name.startswith(("pfc_", "fec_bin_")) for name in reading.values
    )
    if reading.errors_unreadable:
        yield Verdict.UNKNOWN, "the port's error counters cannot be read"
    elif not has_evidence:
        yield Verdict.UNKNOWN, "this holds no link state, error counter or optical reading"


def _by_lane(reading: Reading, name: str) -> dict[int, float]:
    return {lane: reading.values[key] for lane in LANES if (key := f"{name}_lane{lane}") in reading.values}


def _code(reading: Reading) -> Fec:
    values = reading.values
    return Fec(int(values["fec"] if "fec" in values else fec.implied_code(values.get("speed_gbps", 400))))
