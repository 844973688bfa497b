"""The name of every signal of the port stage. A batch refuses any other, so a typo cannot pass for "not reported"."""

from collector.model.catalogue import CATALOGUE, Nature
from collector.model.updates import SIGNALS

# Lanes are left out: a port's light is that of its dimmest lane.
_LEVELS = [name for name, entry in CATALOGUE.items() if entry.nature is not Nature.COUNTER and "_lane" not in name]

# Not `out_of_sequence`: it is the receiver's count, and adaptive routing raises it with no loss.
RETRANSMISSIONS = ("ack_timeouts", "packet_seq_errors", "retransmissions")

# How much the catalogue's counter of this name rose since the sample before.
RISES = (
    "link_downs",
    "link_transitions",
    "crc_errors",
    "symbol_errors",
    "effective_errors",
    "fec_corrected_codewords",
    "fec_uncorrectable_codewords",
    "ecn_marked_packets",
    "nvlink_recoveries",
    "cnp_handled",
    "cnp_ignored",
    *RETRANSMISSIONS,
    "out_of_sequence",
    "probes_sent",
    "probes_lost",
    "pcie_corrected_errors",
    "pcie_uncorrected_errors",
)

# Worked out by the stage, and not sent on in the summary.
_DERIVED = (
    "trained_gbps",  # the speed that the port reports; speed_gbps falls back on the plan
    "operator_changed",  # the port was enabled or disabled since the sample before
    "flaps",  # times that the link went down since the sample before
    "discards",  # packets dropped since the sample before, less those known to be of a lossy priority
    "lossless_discards",  # the part of them that is known to be lossless; NaN where there is only a total
    "discards_are_lossless",  # 1 where that part is the whole, and 0 where `discards` takes in a total
    "any_discard_rate",  # packets dropped per second, of whatever priority
    "has_paused",  # 1 once the port has paused or been paused; 0 while its pause counters have never risen
    "replay_rate",  # NVLink replays per second
    "timeout_rate",  # ack timeouts per second
    "wait_rate",  # InfiniBand's transmit wait ticks per second
    "bit_rate",  # bits per second on the wire, which a BER is a share of
    "correction_rate",  # corrections by FEC per second; only where some port seems to have no FEC
    "counted_ber",  # the BER that the FEC counters give; it goes before a reported one
    "counted_effective_ber",  # the same, after FEC
    "lost_bits",  # bit errors that cost frames since the sample before, where no counter gives symbol errors
    "warmer_c",  # than the module was while its baseline BER was learned
    "log_ber",  # log10 of the BER, or of the least that so many bits could show
    "lane_errors",  # corrected bits per second, a column for each lane
    "histogram",  # codewords since the sample before, a column for each count of bad symbols
    "histogram_s",  # the seconds that the histogram covers
    "lasting_flr",  # the lower predicted frame loss ratio of the last two windows
    "paused_timed",  # the share of time paused by the peer, from pause time
    "pausing_timed",  # the same, for pausing the peer
    "paused_framed",  # the most that pause frames allow that share to be, where there is no pause time
    "pausing_framed",  # the same, for pausing the peer
    "baseline_rtt_us",  # the port's usual round-trip time
)

_DECLARED = frozenset((*SIGNALS, *_LEVELS, *RISES, *_DERIVED))


def declared(name: str) -> str:
    if name not in _DECLARED:
        raise KeyError(f"{name!r} is not a signal; signals are declared in {__name__}")
    return name
