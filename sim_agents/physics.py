"""What happens at every port during one interval, under the catalogue's names."""

from typing import NamedTuple

import numpy as np

from collector.model.arrays import Floats
from collector.model.catalogue import Medium
from sim_agents import optics
from sim_agents.conditions import LANES, Conditions
from sim_agents.network import Network
from sim_agents.quirks import Quirks
from sim_agents.traffic import Flow, Traffic
from sim_agents.workloads import Workload

PACKET_BYTES = 4096
_XMIT_WAIT_TICK_S = 4e-9
_LONGEST_PAUSE_BITS = 65535 * 512
_MARKS_PER_CNP = 8
_RETRY_FAILS = 1e-5  # of the codewords that a link sends again, beside those that FEC loses a second time
_PACKETS_LOST_IN_A_FLAP, _PACKETS_IN_FLIGHT = 200, 30
_TAIL_LOSS_SHARE = 0.05  # no later packet reveals these gaps, so the sender times out
_STRAY_TIMEOUT_EVERY_S = 3600.0  # per busy NIC
_DISCARDING_SHARE, _DISCARD_EVERY_S = 0.3, (10.0, 120.0)  # of the switch ports


class Interval(NamedTuple):
    rises: dict[str, Floats]  # of counters, and of `line_bits` and `raw_errors`, which no device reports
    levels: dict[str, Floats]  # of states and gauges; NaN where there is no reading
    step_time_s: float


class Physics:
    def __init__(
        self,
        network: Network,
        workload: Workload,
        priority: int,
        rng: np.random.Generator,
        quirks: Quirks,
        quirk_rng: np.random.Generator,
    ) -> None:
        self.network = network
        self.optics = optics.Optics(network, rng, quirks, quirk_rng)
        self.traffic = Traffic(network, workload, int(rng.integers(1 << 62)), quirks.one_connection)
        self.priority = priority
        self._workload, self._rng = workload, rng
        self._was_up = network.cabled
        self.quirks, self._quirk_rng = quirks, quirk_rng
        discarding = network.optical & network.on_switch & (quirk_rng.random(network.size) < _DISCARDING_SHARE)
        self._control_discard_rate = discarding / quirk_rng.uniform(*_DISCARD_EVERY_S, network.size)

    def advance(self, now: Conditions, elapsed_s: float) -> Interval:
        stage = self._workload.stage(elapsed_s)
        now.flows += [self.traffic.checkpoint] * stage.writes + [self.traffic.tenant] * stage.has_tenant
        now.pace *= stage.pace
        now.marks_ecn &= not self.quirks.pfc_only
        flow = self.traffic.flow(now)
        self.optics.follow_load(
            np.maximum(flow.sent_gbps, flow.sent_gbps[self.network.peer]) / now.speed_gbps, now.interval_s
        )
        interval = Interval({}, {}, flow.step_time_s)
        self._link_state(interval, now)
        self._bit_errors(interval, now, elapsed_s)
        self._traffic(interval, now, flow)
        self._pauses(interval, now, flow)
        self._losses(interval, now, flow)
        if self.quirks.retransmissions:
            self._retransmissions(interval, now)
        if self.quirks.control_discards:
            now.events["rx_discards"] += self._quirk_rng.poisson(self._control_discard_rate * now.interval_s) * now.up
        for name, counts in now.events.items():
            interval.rises[name] = interval.rises.get(name, 0) + counts
        return interval

    def _link_state(self, interval: Interval, now: Conditions) -> None:
        flaps = now.flaps * now.up
        downs = flaps + (self._was_up & ~now.up)
        interval.rises.update(link_downs=downs, nvlink_recoveries=downs)
        interval.levels.update(
            admin_up=now.enabled * 1.0,
            oper_up=now.up * 1.0,
            speed_gbps=now.speed_gbps,
            fec=np.full(len(downs), float(self.optics.code.fec)),
        )
        if self.quirks.link_retry:
            always = np.ones(len(downs))
            interval.levels.update(
                infiniband=always,
                link_retry=always,
                subnet_active=now.up * 1.0,
                lanes=now.lanes * 1.0,
                medium=always * Medium.OPTICAL,
            )
        self._was_up = now.up

    def _bit_errors(self, interval: Interval, now: Conditions, elapsed_s: float) -> None:
        signal = self.optics.signal(now, elapsed_s)
        bits = now.speed_gbps * optics.LINE_BITS_PER_GBPS * now.interval_s * now.up
        ber = signal.lane_ber.mean(axis=0)
        code = self.optics.code
        counts = self.optics.count_codewords(ber, np.floor(bits / (code.symbols * optics.SYMBOL_BITS)), now)
        symbols = (np.arange(code.correctable + 1)[:, None] * counts[:-1]).sum(axis=0)
        lane_ber = signal.lane_ber * (np.arange(LANES)[:, None] < now.lanes)
        # Gray coding makes nearly every bad PAM4 symbol one bad bit.
        lanes = np.rint(symbols * lane_ber / lane_ber.sum(axis=0))
        interval.rises.update({f"fec_bin_{bad}": each for bad, each in enumerate(counts[:-1])})
        interval.rises.update({f"fec_corrected_bits_lane{lane}": each for lane, each in enumerate(lanes)})
        stray = now.events.pop("fec_uncorrectable_codewords", 0)
        lost, in_bursts = counts[-1] + stray, now.lost_codewords * now.up
        unmended_bits = (lost + in_bursts) * (code.correctable + 1)
        if self.quirks.link_retry:
            lost_again = np.minimum(1, _RETRY_FAILS + counts[-1] / np.maximum(1, counts.sum(axis=0)))
            lost = self._quirk_rng.binomial(lost.astype(int), lost_again) * 1.0
        interval.rises.update(
            fec_corrected_bits=lanes.sum(axis=0),
            fec_corrected_codewords=counts[1:-1].sum(axis=0),
            fec_uncorrectable_codewords=lost + in_bursts,
            effective_errors=unmended_bits,
            raw_errors=symbols + unmended_bits,
            line_bits=bits,
        )
        module = np.where(self.network.optical, 1.0, np.nan)
        interval.levels.update(
            rx_power_dbm=signal.rx_dbm.round(2),
            tx_power_dbm=signal.tx_dbm.round(2),
            module_temp_c=signal.temperature_c.round(1) * module,
            rx_power_low_dbm=optics.RX_LOW_DBM * module,
            tx_power_low_dbm=optics.TX_LOW_DBM * module,
            module_temp_high_c=optics.TOO_HOT_C * module,
        )

    def _traffic(self, interval: Interval, now: Conditions, flow: Flow) -> None:
        peer = self.network.peer
        # A sample holds a varying number of whole steps, alike on every port; a saturated port has no slack to vary.
        slack = 1 - flow.sent_gbps / now.speed_gbps - flow.paused
        packets_per_gbps = now.interval_s * 1e9 / 8 / PACKET_BYTES
        pace = 1 + np.clip(0.08 * self._rng.standard_normal(), -0.25, 0.25) * np.maximum(0, slack)
        sent = np.floor(flow.sent_gbps * pace * packets_per_gbps * 0.99)  # less preambles and gaps
        marks = packets_per_gbps * self._rng.uniform(0.7, 1.3, len(peer))
        notices = np.floor(flow.marked_from_gbps * marks / _MARKS_PER_CNP)
        interval.rises.update(
            tx_packets=sent,
            rx_packets=sent[peer],
            tx_bytes=sent * PACKET_BYTES,
            rx_bytes=sent[peer] * PACKET_BYTES,
            ecn_marked_packets=np.floor(flow.marked_gbps * marks),
            cnp_sent=np.floor(flow.marked_to_gbps * marks / _MARKS_PER_CNP),
            cnp_handled=notices * now.obeys_cnp,
            cnp_ignored=notices * ~now.obeys_cnp,
        )

    def _pauses(self, interval: Interval, now: Conditions, flow: Flow) -> None:
        peer, priority = self.network.peer, self.priority
        chance = self._rng.random((3, len(peer)))
        microbursts = 0.004 * chance[0] ** 8 * flow.sent_gbps / now.speed_gbps
        paused = np.minimum(1, flow.paused * (1 + 0.2 * (chance[1] - 0.5) * (1 - flow.paused)) + microbursts)
        paused *= now.has_pfc & now.has_pfc[peer]
        told_to = np.maximum(paused, now.pauses_in_vain[peer])
        # A held pause is refreshed at half its length. Short ones each cost a frame to stop and a frame to resume.
        refreshes = 2 * now.speed_gbps * 1e9 / _LONGEST_PAUSE_BITS
        frames = np.ceil(told_to * (refreshes + 20_000 * (1 - told_to)) * now.interval_s)
        microseconds = np.floor(told_to * now.interval_s * 1e6)
        interval.rises.update(
            {
                f"pfc_rx_frames_p{priority}": frames * now.has_pfc,
                f"pfc_tx_frames_p{priority}": frames[peer],
                f"pfc_rx_pause_us_p{priority}": microseconds * now.has_pfc,
                f"pfc_tx_pause_us_p{priority}": microseconds[peer],
                "xmit_wait_ticks": np.floor(paused * now.interval_s / _XMIT_WAIT_TICK_S),
            }
        )
        waiting_us = 20 * flow.queued + 10 * flow.paused / (1.02 - flow.paused) + now.delay_us
        wire_us = 2 + 0.0098 * self.network.length_m  # light takes 4.9 ns a metre, each way
        round_trip = wire_us + 0.2 * chance[2] + (waiting_us + waiting_us[peer]) * (0.5 + chance[2])
        interval.levels["rtt_us"] = np.where(now.up, round_trip.round(2), np.nan)

    def _losses(self, interval: Interval, now: Conditions, flow: Flow) -> None:
        """A lost codeword costs a frame only if one was on the wire. The NICs at both ends notice the gap."""
        rises, peer, per_port = interval.rises, self.network.peer, self.traffic.per_port
        lost = rises["fec_uncorrectable_codewords"]
        rises.update(symbol_errors=lost, nvlink_replays=lost)
        vanished = now.uncounted_loss * rises["rx_packets"]
        if self.quirks.retransmissions:
            vanished = vanished + _PACKETS_LOST_IN_A_FLAP * now.flaps
        if not (lost.any() or now.drop_ratio.any() or vanished.any()):
            return
        corrupt = self._rng.binomial(lost.astype(int), np.minimum(1, flow.sent_gbps / now.speed_gbps)[peer]) * 1.0
        dropped = self._rng.poisson(now.drop_ratio * rises["rx_packets"]) * 1.0

        def by_hop(frames: Floats) -> Floats:
            """Share out what each receiver counted over the pieces that it received."""
            return np.asarray(
                np.append(frames[peer] / np.maximum(flow.sent_gbps, 1e-9), 0)[flow.hops] * flow.piece_gbps
            )

        gaps = by_hop((corrupt + dropped + vanished) * ~self.network.nvlink).sum(axis=0)
        rises["out_of_sequence"] = self._rng.poisson(per_port(flow.receiver, gaps)) * 1.0
        rises["packet_seq_errors"] = self._rng.poisson(per_port(flow.hops[0], gaps)) * 1.0
        if now.forwards_bad_frames.any():
            # A cut-through switch has sent a frame on before its checksum arrives, so every later hop counts it too.
            upstream = by_hop(corrupt * now.forwards_bad_frames).cumsum(axis=0)
            corrupt += self._rng.poisson(per_port(flow.hops[1:], upstream[:-1]))[peer]
        rises.update({"crc_errors": corrupt, "rx_discards": dropped, f"rx_discards_p{self.priority}": dropped})

    def _retransmissions(self, interval: Interval, now: Conditions) -> None:
        """A sender goes back to the gap, and sends again all that it had in flight."""
        rises, rng = interval.rises, self._quirk_rng
        gaps = rises.get("packet_seq_errors", 0.0)
        stray = (rises["tx_packets"] > 0) * now.interval_s / _STRAY_TIMEOUT_EVERY_S
        timeouts = rng.poisson(_TAIL_LOSS_SHARE * gaps + stray) * 1.0
        resent = np.minimum(rng.poisson(_PACKETS_IN_FLIGHT * gaps) + timeouts, rises["tx_packets"])
        rises.update(ack_timeouts=timeouts, retransmissions=resent)
