"""Per-port families, and their per-device summaries."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from collector.api.metrics.far_ends import FarEnds
from collector.api.metrics.selection import exports_all, worst_ports
from collector.api.metrics.text import family, labels
from collector.engine.alerts.health import FabricHealth, Health, health_without_alerts
from collector.engine.fabric.graph import Fabric
from collector.engine.ports.margin import LAST_HISTOGRAM
from collector.engine.ports.stage import SUSPICION
from collector.engine.ports.summary import LATEST, TOTALS
from collector.model.arrays import Floats, Ints
from collector.model.samples import Endpoint, Port
from collector.model.updates import SIGNAL
from collector.service.port_side import PortSide

HEALTH_HELP = "0 healthy, 1 warning, 2 critical, -1 unknown."

_GAUGES = {
    "oper_up": ("oper_up", 1, "1 if the link is up."),
    "speed_bytes_per_second": ("speed_gbps", 1.25e8, "Speed of the link."),
    "pre_fec_ber_ratio": ("pre_fec_ber", 1, "Bit error ratio before FEC, at the receiving end."),
    "baseline_ber_ratio": ("baseline_ber", 1, "The port's own normal pre-FEC BER."),
    "predicted_frame_loss_ratio": ("predicted_flr", 1, "Frame loss predicted from the FEC histogram's tail."),
    "rx_pause_ratio": ("paused", 1, "Share of time paused by the peer, on the worst priority."),
    "tx_pause_ratio": ("pausing", 1, "Share of time pausing the peer, on the worst priority."),
    "ecn_marked_ratio": ("ecn_share", 1, "Share of sent packets marked with ECN."),
    "rx_utilization_ratio": ("rx_utilization", 1, "Received traffic over speed."),
    "tx_utilization_ratio": ("tx_utilization", 1, "Sent traffic over speed."),
    "rx_power_dbm": ("rx_power_dbm", 1, "Received light on the weakest lane."),
    "tx_power_dbm": ("tx_power_dbm", 1, "Sent light on the weakest lane."),
    "module_temperature_celsius": ("module_temp_c", 1, "Temperature of the module."),
    "round_trip_seconds": ("rtt_us", 1e-6, "Round trip of the port's probe."),
    "retransmissions_per_second": (
        "retransmit_rate",
        1,
        "Timeouts, sequence errors or retransmissions, whichever is most.",
    ),
    "transmit_wait_ticks_per_second": (
        "wait_rate",
        1,
        "InfiniBand ticks in which the port had data but could not send.",
    ),
}
_TOTALS = {
    "fec_corrected_codewords_total": ("fec_corrected_codewords", "Codewords that FEC corrected"),
    "fec_uncorrectable_codewords_total": ("fec_uncorrectable_codewords", "Codewords that FEC lost"),
    "crc_errors_total": ("crc_errors", "Frames with a bad CRC"),
    "symbol_errors_total": ("symbol_errors", "Symbol errors after FEC"),
    "flaps_total": ("flaps", "Times that the link went down"),
    "discards_total": ("discards", "Packets discarded, but for those known to be of a lossy priority"),
    "ecn_marked_packets_total": ("ecn_marked_packets", "Packets marked with ECN"),
}
_SUMMARIZED = (
    "pre_fec_ber_ratio",
    "rx_pause_ratio",
    "tx_pause_ratio",
    "ecn_marked_ratio",
    "tx_utilization_ratio",
    "module_temperature_celsius",
    "retransmissions_per_second",
    "transmit_wait_ticks_per_second",
)
# Besides the summarized ones, these earn a port its series before any alert does.
_RANKED = ("predicted_flr", "error_rate", "flap_rate", "discard_rate")


@lru_cache(maxsize=65_536)
def device_labels(device: str) -> str:
    return labels(device=device)


class PortSnapshot:
    """Built in the engine's thread, out of copies; rendered in another."""

    def __init__(
        self, side: PortSide, fabric: Fabric | None, judged: FabricHealth | None, mode: str, now: float
    ) -> None:
        state, everyone = side.stage.state, [each for each in side.stage.devices.reporters.values() if len(each.rows)]
        self._devices = [each.declaration for each in everyone]
        self._offsets = np.array([each.clock_offset or np.nan for each in everyone])
        if not everyone or LATEST not in state:
            self._devices = []
            return
        counts = np.array([len(each.rows) for each in everyone])
        rows, self._starts = np.concatenate([each.rows for each in everyone]), np.cumsum(counts) - counts
        heard_at, intervals = np.array([(each.heard_at, each.declaration.interval_s) for each in everyone]).T
        live = np.repeat(now - heard_at <= side.silence.silent_after(intervals), counts)
        latest = state.column(LATEST)

        def read(signal: str, chosen: Ints | slice = slice(None)) -> Floats:
            return np.where(live[chosen], latest[rows[chosen], SIGNAL[signal]], np.nan)

        def gauge(name: str, chosen: Ints | slice = slice(None)) -> Floats:
            signal, scale, _ = _GAUGES[name]
            return read(signal, chosen) * scale

        summarized = {name: gauge(name) for name in _SUMMARIZED}
        self._maxima = {name: np.fmax.reduceat(values, self._starts) for name, values in summarized.items()}
        oper_up = gauge("oper_up")
        self._ports_up = np.where(live[self._starts], np.add.reduceat(oper_up == 1, self._starts), np.nan)
        self._counts = counts.astype(float)
        lost = (oper_up == 0) & (read("was_up") == 1) & (read("admin_up") != 0)
        self._far_ends = FarEnds(fabric, self._devices) if fabric else None
        if judged and self._far_ends:
            health = np.append(judged.ports, Health.UNKNOWN)[self._far_ends.rows].astype(float)
        else:  # a shard has no alerts, only its own findings
            suspicion = state.column(SUSPICION)[rows]
            health = np.where(live & (np.abs(suspicion) > 0), suspicion, health_without_alerts(live, read))
        if exports_all(mode, len(rows)):
            chosen: Ints = np.arange(len(rows))
        else:
            chosen = worst_ports(health, lost, [*summarized.values(), *map(read, _RANKED)])
            chosen = self._far_ends.with_peers(chosen) if self._far_ends else chosen
        self._chosen = chosen
        self._values = {"health": health[chosen]} | {name: gauge(name, chosen) for name in _GAUGES}
        columns = {name: TOTALS[signal] for name, (signal, _) in _TOTALS.items()}
        self._values |= {
            name: state.column(column)[rows[chosen]] for name, column in columns.items() if column in state
        }
        self._bins = (
            np.where(live[chosen, None], state.column(LAST_HISTOGRAM)[rows[chosen]], np.nan)
            if LAST_HISTOGRAM in state
            else None
        )

    def _chosen_ports(self) -> list[tuple[str, Port]]:
        owners = self._starts.searchsorted(self._chosen, "right") - 1
        positions = self._chosen - self._starts[owners]
        return [
            (self._devices[owner].device, self._devices[owner].ports[position])
            for owner, position in zip(owners.tolist(), positions.tolist(), strict=True)
        ]

    def render(self) -> Iterator[str]:
        if not self._devices:
            return
        devices = [device_labels(each.device) for each in self._devices]
        yield from family("device_ports", "Ports that the device declares.", devices, self._counts)
        yield from family("device_ports_up", "Ports whose link is up.", devices, self._ports_up)
        yield from family(
            "device_clock_offset_seconds", "Our clock less the device's, if over 2 s.", devices, self._offsets
        )
        for name, values in self._maxima.items():
            yield from family(
                f"device_max_{name}", f"The highest fabricwatch_port_{name} of the device.", devices, values
            )

        chosen = self._chosen_ports()
        ports = [f"{device_labels(device)},{labels(port=port.name)}" for device, port in chosen]
        peers = self._far_ends.of(self._chosen) if self._far_ends else [None] * len(chosen)
        described = [
            f"{series},{_details(port, peer or port.neighbor)}"
            for series, (_, port), peer in zip(ports, chosen, peers, strict=True)
        ]
        yield from family("port_info", "The far end, module and description of a port.", described, np.ones(len(ports)))
        helps = {"health": HEALTH_HELP} | {name: text for name, (_, _, text) in _GAUGES.items()}
        helps |= {name: f"{text}, since the collector started." for name, (_, text) in _TOTALS.items()}
        for name, values in self._values.items():
            yield from family(f"port_{name}", helps[name], ports, values)
        if self._bins is not None:
            hit, symbols = np.nonzero(self._bins[:, 1:] > 0)
            bins = [
                f'{ports[port]},symbols="{count + 1}"'
                for port, count in zip(hit.tolist(), symbols.tolist(), strict=True)
            ]
            text = "Share of recent codewords with this many bad symbols; empty bins are left out."
            yield from family("port_fec_bin_ratio", text, bins, self._bins[hit, symbols + 1])


def _details(port: Port, peer: Endpoint | None) -> str:
    device, name = peer or ("", "")
    return labels(peer_device=device, peer_port=name, module_serial=port.module_serial, description=port.description)
