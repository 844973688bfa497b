"""Pause and discard counters as signals: how long a port was paused, and whether what it dropped was lossless."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from collector.engine.ports.counts import Counts, first_known, highest, total
from collector.engine.ports.state import KEPT
from collector.model.arrays import Floats, Ints
from collector.model.catalogue import PRIORITIES

_LONGEST_PAUSE_BITS = 65_535 * 512
# A bit for each priority that the port has seen paused, in either direction. Switches list pause counters for all
# eight, so only a pause shows that a priority is lossless.
_PAUSED_PRIORITIES = KEPT.column("paused_priorities")
_EVERY_PRIORITY = 2 ** len(PRIORITIES) - 1
# For each direction: the priority, its bits, and its counters of time and frames. Link-wide pause stops them all.
_PAUSE_COUNTERS = {
    way: [
        *((each, 1 << each, f"pfc_{way}_pause_us_p{each}", f"pfc_{way}_frames_p{each}") for each in PRIORITIES),
        (np.nan, _EVERY_PRIORITY, f"pause_{way}_us", f"pause_{way}_frames"),
    ]
    for way in ("rx", "tx")
}
_DISCARD_COUNTERS = {way: [(each, f"{way}_discards_p{each}") for each in PRIORITIES] for way in ("rx", "tx")}


def read_flow_control(counts: Counts) -> None:
    lossless = _remember_paused(counts, _read_pauses(counts))
    certain, discards, is_certain = _sort_discards(counts.amount, lossless)
    counts.put("lossless_discards", certain)
    counts.put("discards", discards)
    counts.put("discards_are_lossless", is_certain)
    counts.put("discard_rate", _sort_discards(counts.rate, lossless)[1])
    counts.put("any_discard_rate", total(*(_all_discards(counts, way) for way in _DISCARD_COUNTERS)))


def _all_discards(counts: Counts, way: str) -> Floats | None:
    by_priority = total(*(counts.rate(counter) for _, counter in _DISCARD_COUNTERS[way]))
    return highest(counts.rate(f"{way}_discards"), by_priority)


def _read_pauses(counts: Counts) -> Ints | None:
    """Returns the bits of the priorities that were paused in this sample; None without pause counters."""
    longest_s = _LONGEST_PAUSE_BITS / (counts.speed * 1e9)
    worst, priority = np.zeros(len(counts.speed)), np.full(len(counts.speed), np.nan)
    paused, has_counters = np.zeros(len(counts.speed), np.intp), False
    for way, signal in (("rx", "paused"), ("tx", "pausing")):
        timed: list[Floats] = []
        framed: list[Floats] = []
        for each, bits, time_counter, frame_counter in _PAUSE_COUNTERS[way]:
            time, frames = counts.rate(time_counter), counts.rate(frame_counter)
            if time is None and frames is None:
                continue
            time = worst * np.nan if time is None else time * 1e-6
            frames = worst * np.nan if frames is None else frames
            paused |= ((time > 0) | (frames > 0)) * bits
            timed.append(time)
            framed.append(np.where(np.isnan(time), frames * longest_s, np.nan))
            share = first_known(time, framed[-1])
            priority, worst = np.where(share > worst, each, priority), np.fmax(worst, share)
        if timed:
            counts.put(f"{signal}_timed", np.minimum(reduce(np.fmax, timed), 1))
            counts.put(f"{signal}_framed", np.minimum(reduce(np.fmax, framed), 1))
            has_counters = True
    if not has_counters:
        return None
    counts.put("pause_priority", priority)
    return paused


def _remember_paused(counts: Counts, paused: Ints | None) -> Ints:
    """The bits of the priorities that each port has ever seen paused while its link was up."""
    if paused is None:
        return np.zeros(len(counts.speed), np.intp)
    samples = counts.samples
    column, rows = samples.state.column(_PAUSED_PRIORITIES), samples.rows[counts.ports]
    ever: Ints = np.fmax(column[rows], 0).astype(np.intp) | paused * (samples["oper_up"][counts.ports] != 0)
    column[rows] = ever
    counts.put("has_paused", 1.0 * (ever > 0))
    return ever


def _sort_discards(
    read: Callable[[str], Floats | None], lossless: Ints
) -> tuple[Floats | None, Floats | None, Floats | None]:
    """The discards that are known to be lossless, those that may be, and 1 where the two are the same count."""
    certain: list[Floats] = []
    unsorted: list[Floats] = []
    for way in ("rx", "tx"):
        of_lossless = of_lossy = None
        for each, counter in _DISCARD_COUNTERS[way]:
            if (count := read(counter)) is not None:
                is_lossless = lossless >> each & 1 == 1
                of_lossless = total(of_lossless, np.where(is_lossless, count, np.nan))
                of_lossy = total(of_lossy, np.where(is_lossless, np.nan, count))
        rest = read(f"{way}_discards")
        if of_lossless is not None and of_lossy is not None:
            certain.append(of_lossless)
            rest = of_lossy * 0 if rest is None else np.maximum(rest - np.fmax(of_lossy, 0), 0)
            rest = np.where(np.isnan(of_lossless), rest, np.nan)
        if rest is not None:
            unsorted.append(rest)
    stated = read("lossless_discards")
    known, doubtful = highest(stated, total(*certain)), total(*unsorted)
    if doubtful is not None and stated is not None:
        doubtful = np.where(np.isnan(stated), doubtful, np.nan)
    if (discards := total(known, doubtful)) is None:
        return None, None, None
    return known, discards, discards * 0 + (doubtful is None or np.isnan(doubtful))
