"""The seam between the two stages: plain data that can cross a network.

An update restates all that is true of its devices, so a reader that missed earlier ones is whole after one interval.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from collector.model.arrays import Bools, Floats, Ints
from collector.model.facts import DeviceFacts
from collector.model.samples import Declaration

# The summary of a port. NaN is "not known". Rates are per second; shares and utilisations run from 0 to 1.
SIGNALS = (
    "admin_up",
    "oper_up",
    "was_up",
    "speed_gbps",
    "enabled_for_s",  # since an operator last changed the port, or its device restarted
    "down_for_s",
    "flap_rate",
    "pre_fec_ber",
    "baseline_ber",
    "predicted_flr",
    "uncorrectable_rate",
    "error_rate",  # errors that got past FEC, by whichever counter shows most
    "discard_rate",
    "saturated",
    "tx_utilization",
    "rx_utilization",
    "paused",  # by the peer
    "pausing",  # the peer
    "paused_bound",  # the most that the counters allow; equal to the share where pause time is reported
    "pausing_bound",
    "pause_timed",  # a sum of the two flags below
    "pause_priority",
    "watchdog_rate",
    "ecn_share",
    "cnp_ignored_rate",
    "rx_power_dbm",
    "tx_power_dbm",
    "rx_drop_db",  # under the port's own past
    "tx_drop_db",
    "rx_margin_db",  # over the module's own limit
    "tx_margin_db",
    "module_temp_c",
    "temp_rise_c",
    "rtt_us",
    "retransmit_rate",  # timeouts, sequence errors or retransmissions, by whichever counter shows most
    "subnet_active",
    "lanes",
    "infiniband",
    "effective_ber",  # after FEC, and before the link sends again
    "fec",
    "medium",
    "link_retry",
    "wait_rate",  # InfiniBand's transmit wait ticks
)
SIGNAL = {name: index for index, name in enumerate(SIGNALS)}
PAUSED_TIMED, PAUSING_TIMED = 1, 2

COUNTED = ("flap", "errors", "discards", "retransmissions")  # what history counts exactly

_OF_ERRORS = ("error_rate", "pre_fec_ber", "effective_ber")
_SIGNS_OF_LIFE = (
    *_OF_ERRORS,
    *("oper_up", "tx_utilization", "rx_utilization", "paused", "pausing", "rx_power_dbm", "module_temp_c", "rtt_us"),
)


def is_watched(signal: Callable[[str], Floats]) -> Bools:
    """By port: it has said something of its link. That alone does not show that its cable is free of errors."""
    return _gives_any(signal, _SIGNS_OF_LIFE)


def is_watched_for_errors(signal: Callable[[str], Floats]) -> Bools:
    """By port: errors on its cable would have shown."""
    return _gives_any(signal, _OF_ERRORS)


def _gives_any(signal: Callable[[str], Floats], names: tuple[str, ...]) -> Bools:
    return np.asarray(~np.isnan(reduce(np.fmax, map(signal, names))))


class Tally(NamedTuple):
    """What rose since each device's previous sample. Healthy ports have no entry."""

    spans_s: Floats  # by device, the time since that sample; 0 where there is none to compare with
    kinds: Ints  # positions in COUNTED
    ports: Ints  # columns of the summary
    counts: Floats
    # By device: the span crosses a restart of the port stage, so only these rises are known of it.
    is_resumed: Bools

    @classmethod
    def of(cls, spans_s: Floats, rises: Floats, is_resumed: Bools | None = None) -> "Tally":
        """`rises` is COUNTED x ports."""
        kinds, ports = np.nonzero(rises > 0)
        is_resumed = np.zeros(len(spans_s), bool) if is_resumed is None else is_resumed
        return cls(spans_s, kinds, ports, rises[kinds, ports], is_resumed)

    def only(self, devices: Bools, ports: Bools) -> "Tally":
        kept = ports[self.ports]
        columns = ports.cumsum()[self.ports[kept]] - 1
        return Tally(self.spans_s[devices], self.kinds[kept], columns, self.counts[kept], self.is_resumed[devices])


class Finding(NamedTuple):
    """One detector's case against one port."""

    detector: str
    device: str
    port: int  # position in the device's declaration
    since: float
    seen_at: float  # the last sample that showed it
    critical: bool
    evidence: dict[str, Any]


@dataclass(slots=True)
class Update:
    """One round of the port stage. Times are on the collector's clock."""

    source: str
    now: float
    listening_since: float  # silence before this time is the source's own, not its devices'
    declarations: list[Declaration] = field(default_factory=list)
    times: Floats = field(default_factory=lambda: np.empty(0))
    # SIGNALS x every port of each declared device, in order.
    summary: Floats = field(default_factory=lambda: np.empty((len(SIGNALS), 0), np.float32))
    findings: list[Finding] = field(default_factory=list)
    tally: Tally | None = None  # None where there are no samples, or history is not kept
    facts: list[DeviceFacts | None] = field(default_factory=list)  # by device; empty where none has any

    def only(self, devices: Bools) -> "Update":
        if devices.all():
            return self
        declarations = [each for each, kept in zip(self.declarations, devices.tolist(), strict=True) if kept]
        names = {each.device for each in declarations}
        ports = np.repeat(devices, [len(each.ports) for each in self.declarations])
        return replace(
            self,
            declarations=declarations,
            times=self.times[devices],
            facts=list(compress(self.facts, devices)),
            summary=self.summary[:, ports],
            findings=[finding for finding in self.findings if finding.device in names],
            tally=self.tally.only(devices, ports) if self.tally else None,
        )
