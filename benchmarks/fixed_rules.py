"""The baseline: per-port thresholds of the kind that is written as Prometheus alert rules.

A rule compares one port's rate with a constant for two samples running, and knows nothing of other ports.
A counter that falls has been reset. An alert stays open for ten quiet minutes, so a returning fault pages once.
"""

from collections import deque
from collections.abc import Iterable

import numpy as np

from benchmarks.scoring import Raised
from collector.model.catalogue import is_counter
from collector.model.samples import Declaration, Report

_HOLD_S, _SILENT_S, _FLAP_WINDOW_S = 600.0, 30.0, 600.0
_KINDS = (
    "bad_link",
    "link_degrading",
    "link_down",
    "link_flapping",
    "speed_mismatch",
    "pause_storm",
    "congestion",
    "ecn_ineffective",
    "lossless_drops",
    "overheating",
    "latency",
    "counter_saturated",
)


class FixedRules:
    def __init__(self) -> None:
        self.raised: list[Raised] = []
        self._groups: dict[tuple, _Group] = {}
        self._heard: dict[str, tuple[float, float]] = {}
        self._silent: set[str] = set()

    def step(self, reports: Iterable[Report], now: float) -> None:
        latest = {report.declaration.device: report for report in reports}
        for device, report in latest.items():
            if device not in self._heard:
                columns = report.declaration.columns
                self._groups.setdefault(columns, _Group(columns)).add(report.declaration)
            self._heard[device] = now, report.declaration.interval_s
        for group in self._groups.values():
            for kind, (device, port) in group.step(latest, now):
                self.raised.append(Raised(kind, device, port, now, None, str(len(self.raised))))
        silent = {name for name, (at, every) in self._heard.items() if now - at > max(_SILENT_S, 3 * every)}
        for device in sorted(silent - self._silent):
            self.raised.append(Raised("device_silent", device, None, now, None, str(len(self.raised))))
        self._silent = silent


class _Group:
    """The ports of all devices that report the same columns, in one matrix."""

    def __init__(self, columns: tuple) -> None:
        self._column = {column.name: index for index, column in enumerate(columns)}
        self._counter = np.array([is_counter(column.name) for column in columns])
        self._tops = np.array([2**column.width - 1 if column.saturates else 2**64 - 1 for column in columns], np.uint64)
        self._rows: dict[str, slice] = {}
        self._ports: list[tuple[str, str]] = []
        self._values = np.zeros((0, len(columns)), np.uint64)
        self._times = np.zeros(0)
        self._top_speed = np.zeros(0)
        self._was_up = np.zeros(0, bool)
        self._held = np.zeros((0, len(_KINDS)), bool)
        self._open_until = np.zeros((0, len(_KINDS)))
        self._flaps: deque[tuple[float, np.ndarray]] = deque()

    def add(self, declaration: Declaration) -> None:
        count = len(declaration.ports)
        self._rows[declaration.device] = slice(len(self._ports), len(self._ports) + count)
        self._ports += [(declaration.device, port.name) for port in declaration.ports]
        for name in ("_values", "_times", "_top_speed", "_was_up", "_held", "_open_until"):
            array = getattr(self, name)
            setattr(self, name, np.concatenate([array, np.zeros((count, *array.shape[1:]), array.dtype)]))

    def step(self, reports: dict[str, Report], now: float) -> list[tuple[str, tuple[str, str]]]:
        values, times = self._values.copy(), self._times.copy()
        for device, rows in self._rows.items():
            if report := reports.get(device):
                values[rows], times[rows] = report.values, report.time
        fresh = (times > self._times) & (self._times > 0)
        # A rise from zero is skipped too, or every stray zero read would count as a burst.
        valid = (values >= self._values) & (fresh & self._values[:, self._column["rx_bytes"]].astype(bool))[:, None]
        rises = np.where(valid, values - self._values, 0).astype(float)
        breached = self._breaches(values, rises, np.maximum(times - self._times, 1e-9), now) & fresh[:, None]
        firing = breached & self._held
        self._held[fresh] = breached[fresh]
        new = firing & (self._open_until < now)
        self._open_until[firing] = now + _HOLD_S
        self._values, self._times = values, times
        return [(_KINDS[kind], self._ports[row]) for row, kind in np.argwhere(new)]

    def _breaches(self, values: np.ndarray, rises: np.ndarray, seconds: np.ndarray, now: float) -> np.ndarray:
        def level(name: str) -> np.ndarray:
            return values.view(np.float64)[:, self._column[name]] if name in self._column else np.zeros(len(values))

        def rate(*prefixes: str) -> np.ndarray:
            return (
                rises[:, [at for name, at in self._column.items() if name.startswith(prefixes)]].sum(axis=1) / seconds
            )

        speed, up = np.maximum(level("speed_gbps"), 1), level("oper_up") > 0
        self._top_speed, self._was_up = np.maximum(self._top_speed, speed), self._was_up | up
        corrected = "fec_corrected_bits" if "fec_corrected_bits" in self._column else "fec_corrected_codewords"
        ber = rises[:, self._column[corrected]] / seconds / (speed * 1.0625e9)
        timed = any("pause_us" in name for name in self._column)
        pausing = rate("pfc_tx_pause_us") / 1e6 if timed else rate("pfc_tx_frames") * 65535 * 512 / (speed * 1e9)
        downs = rises[:, self._column["link_downs"]].astype(int)
        self._flaps.append((now, np.repeat(np.arange(len(downs)), np.minimum(downs, 3))))
        while self._flaps[0][0] <= now - _FLAP_WINDOW_S:
            self._flaps.popleft()
        flaps = np.bincount(np.concatenate([rows for _, rows in self._flaps]), minlength=len(downs))
        breaches = {
            "bad_link": (ber >= 3e-5) | (rate("fec_uncorrectable", "crc_errors") > 0),
            "link_degrading": (ber >= 3e-6) & (ber < 3e-5),
            "link_down": self._was_up & ~up & (level("admin_up") > 0),
            "link_flapping": flaps >= 3,
            "speed_mismatch": up & (speed < self._top_speed),
            "pause_storm": (pausing > 0.3) | (rate("xmit_wait_ticks") * 4e-9 > 0.3),
            "congestion": rate("tx_bytes") * 8 / (speed * 1e9) > 0.9,
            "ecn_ineffective": rate("cnp_ignored") > 0,
            "lossless_drops": rate("rx_discards", "tx_discards") > 0,
            "overheating": level("module_temp_c") >= 70,
            "latency": (level("rtt_us") > 30) & (level("rtt_us") < 500),  # beyond that it is a link between sites
            "counter_saturated": ((values == self._tops) & self._counter).any(axis=1),
        }
        return np.column_stack([breaches[kind] for kind in _KINDS])
