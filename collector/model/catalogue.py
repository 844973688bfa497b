"""Every value that a port can report, each named once. The wire, recordings and readers all use these names."""

from dataclasses import dataclass
from enum import Enum, IntEnum, StrEnum

PRIORITIES = range(8)
LANES = range(8)
FEC_BINS = range(16)
BERS = ("pre_fec_ber", "effective_ber", "symbol_ber")  # before FEC, after it, and after the link has sent again


class Role(StrEnum):
    HOST = "host"
    LEAF = "leaf"
    SPINE = "spine"
    CORE = "core"
    NVSWITCH = "nvswitch"


class Domain(StrEnum):
    SCALE_UP = "scale_up"
    SCALE_OUT = "scale_out"
    SCALE_ACROSS = "scale_across"


class Fec(IntEnum):
    """The values of the `fec` column. Recordings spell them in lower case."""

    NONE = 0
    RS271 = 271
    RS272 = 272
    RS528 = 528
    RS544 = 544


class Medium(IntEnum):
    """The values of the `medium` column. Recordings spell them in lower case."""

    COPPER = 1
    ACTIVE_COPPER = 2
    OPTICAL = 3


class Nature(Enum):
    COUNTER = "counter"  # cumulative, unsigned
    GAUGE = "gauge"  # a measurement that holds for one sample
    STATE = "state"  # holds until it is reported again


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    nature: Nature
    unit: str
    infiniband_bits: int = 0  # the width at which InfiniBand's counter of this name sticks
    bins: tuple[int, int] | None = None  # fewest and most bad symbols in a codeword of this histogram bin


def bin_name(low: int, high: int) -> str:
    return f"fec_bin_{low}" if low == high else f"fec_bin_{low}_{high}"


def _entries() -> list[Entry]:
    def counters(unit: str, *names: str, infiniband_bits: int = 0) -> list[Entry]:
        return [Entry(name, Nature.COUNTER, unit, infiniband_bits) for name in names]

    ways = [(way, priority) for way in ("rx", "tx") for priority in PRIORITIES]
    return [
        Entry("admin_up", Nature.STATE, "flag"),
        Entry("oper_up", Nature.STATE, "flag"),
        Entry("speed_gbps", Nature.STATE, "Gb/s"),
        Entry("fec", Nature.STATE, "code"),
        Entry("lanes", Nature.STATE, "code"),
        Entry("medium", Nature.STATE, "code"),
        Entry("infiniband", Nature.STATE, "flag"),
        Entry("subnet_active", Nature.STATE, "flag"),  # 0: the link is up, and no subnet manager has set it up
        Entry("link_retry", Nature.STATE, "flag"),  # the link sends again what FEC could not mend, as with PLR
        Entry("rx_power_low_dbm", Nature.STATE, "dBm"),
        Entry("tx_power_low_dbm", Nature.STATE, "dBm"),
        Entry("module_temp_high_c", Nature.STATE, "celsius"),
        *counters("bytes", "rx_bytes", "tx_bytes"),
        *counters("packets", "rx_packets", "tx_packets", "rx_discards"),
        *counters("packets", "tx_discards", "crc_errors", infiniband_bits=16),
        *counters("packets", *(f"{way}_discards_p{priority}" for way, priority in ways)),
        *counters("packets", "lossless_discards"),
        *counters("flaps", "link_downs", infiniband_bits=8),
        *counters("flaps", "link_transitions"),
        *counters("symbols", "symbol_errors", infiniband_bits=16),
        *counters("bits", "effective_errors"),  # after FEC, and before the link sends again
        *counters("bits", "fec_received_bits", "fec_corrected_bits"),
        *counters("bits", *(f"fec_corrected_bits_lane{lane}" for lane in LANES)),
        *counters("symbols", "fec_corrected_symbols"),
        *counters("codewords", "fec_corrected_codewords", "fec_uncorrectable_codewords"),
        *(
            Entry(bin_name(low, high), Nature.COUNTER, "codewords", bins=(low, high))
            for low in FEC_BINS
            for high in FEC_BINS[low:]
        ),
        *counters("packets", *(f"pfc_{way}_frames_p{priority}" for way, priority in ways)),
        *counters("microseconds", *(f"pfc_{way}_pause_us_p{priority}" for way, priority in ways)),
        *counters("packets", "pause_rx_frames", "pause_tx_frames"),  # link-wide pause, of no one priority
        *counters("microseconds", "pause_rx_us", "pause_tx_us"),
        *counters("events", "pfc_watchdog_events", "nvlink_replays", "nvlink_recoveries"),
        *counters("packets", "ecn_marked_packets", "cnp_sent", "cnp_handled", "cnp_ignored"),
        *counters("packets", "out_of_sequence", "packet_seq_errors", "ack_timeouts", "retransmissions"),
        *counters("events", "pcie_corrected_errors", "pcie_uncorrected_errors"),  # of the adapter and its bridges
        *counters("packets", "probes_sent", "probes_lost"),
        *counters("ticks", "xmit_wait_ticks", infiniband_bits=32),
        *(Entry(name, Nature.GAUGE, "ratio") for name in BERS),
        Entry("ber_window_s", Nature.GAUGE, "seconds"),  # the BERs are averages over this time since the last clear
        Entry("rx_power_dbm", Nature.GAUGE, "dBm"),
        Entry("tx_power_dbm", Nature.GAUGE, "dBm"),
        *(Entry(f"{way}_power_dbm_lane{lane}", Nature.GAUGE, "dBm") for way in ("rx", "tx") for lane in LANES),
        Entry("module_temp_c", Nature.GAUGE, "celsius"),
        Entry("rtt_us", Nature.GAUGE, "microseconds"),
        Entry("adapter_missing", Nature.GAUGE, "flag"),  # 1: the host's agent saw this port's adapter, and it has gone
    ]


CATALOGUE: dict[str, Entry] = {entry.name: entry for entry in _entries()}


def is_counter(name: str) -> bool:
    return CATALOGUE[name].nature is Nature.COUNTER
