"""Where each value sits in the matrices of devices that declare the same columns."""

import re

import numpy as np

from collector.model.catalogue import CATALOGUE, FEC_BINS, is_counter
from collector.model.samples import Column

# Counters of the events that history keeps exactly. A checkpoint has these, and no counter of traffic or of noise.
_EVENTS = re.compile(
    r"link_(downs|transitions)|(crc|symbol|effective|packet_seq)_errors|fec_uncorrectable_codewords|nvlink_recoveries"
    r"|(rx|tx|lossless)_discards(_p\d)?|ack_timeouts|retransmissions"
)
_NEVER = 2**64 - 1
# The most that a counter of each unit can rise in a second: per Gb/s of link speed, and regardless of it.
_FASTEST = {
    "bytes": (1e9 / 8, 0.0),
    "packets": (1e9 / 672, 0.0),
    "bits": (1.0625e9, 0.0),
    "symbols": (1.0625e8, 0.0),
    "codewords": (1e9 / 2048, 0.0),
    "microseconds": (0.0, 1e6),
    "flaps": (0.0, 10.0),
    "events": (1e9 / 672, 0.0),
    "ticks": (1e9 / 8, 0.0),
}


class Layout:
    def __init__(self, columns: tuple[Column, ...]) -> None:
        counters = [column for column in columns if is_counter(column.name)]
        self.counter_indexes = np.array([columns.index(column) for column in counters], np.intp)
        self.counters = {column.name: index for index, column in enumerate(counters)}
        self.events = {name: index for name, index in self.counters.items() if _EVENTS.fullmatch(name)}
        self.others = {column.name: index for index, column in enumerate(columns) if not is_counter(column.name)}
        self.fastest_rise = np.array([_FASTEST[CATALOGUE[column.name].unit] for column in counters]).T
        self.wrap_mask = np.array(
            [2**width - 1 if 0 < width < 64 and not saturates else 0 for _, width, saturates in counters], np.uint64
        )
        self.ceiling = np.array([_ceiling(column) for column in counters], np.uint64)
        self.ceiling_is_certain = np.array([column.saturates for column in counters], bool)
        fec_errors = ("fec_bin_", "fec_corrected_")
        self.fec_indexes = np.array(
            [index for name, index in self.counters.items() if name.startswith(fec_errors)], np.intp
        )
        bins = {index: CATALOGUE[name].bins for name, index in self.counters.items()}
        self.bin_indexes = np.array([index for index, limits in bins.items() if limits], np.intp)
        # A bin that spans several symbol counts is taken at its lowest.
        self.bin_map = np.eye(len(FEC_BINS))[[limits[0] for limits in bins.values() if limits]]


def _ceiling(column: Column) -> int:
    if column.width:
        return int(2**column.width - 1) if column.saturates else _NEVER
    # Nothing says how wide it is, but one that rests on exactly this value has all but surely stuck.
    return int(2 ** (CATALOGUE[column.name].infiniband_bits or 32) - 1)
