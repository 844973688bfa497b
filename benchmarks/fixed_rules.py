"""The baseline: thresholds of the kind that is written as Prometheus alert rules, with a rule for every kind of alert.

A rule compares one port's rate with a constant for two samples running. A few also use a sum over the device, or a
label from the plan. A counter that falls has been reset. An alert stays open for ten quiet minutes, so a fault that
returns within them pages once.
"""

from collections import deque
from collections.abc import Iterable

import numpy as np

from benchmarks.scoring import Raised
from collector.model.catalogue import Role, is_counter
from collector.model.samples import Declaration, Endpoint, Report
from collector.topology.graph import Link, Topology

_HOLD_S, _SILENT_S = 600.0, 30.0
_FLAP_LIMITS = {600.0: 3, 86_400.0: 6}  # so many flaps within so many seconds
_RULES = (
    "bad_link",
    "link_degrading",
    "link_down",
    "link_flapping",
    "speed_mismatch",
    "miswired",
    "pause_storm",
    "pfc_deadlock",
    "congestion",
    "uplink_imbalance",
    "ecn_ineffective",
    "lossless_drops",
    "retransmissions",
    "overheating",
    "hot_device",
    "latency",
    "counter_saturated",
)
_CRITICAL = {"bad_link", "link_down", "device_down", "pause_storm", "pfc_deadlock", "lossless_drops"}


class FixedRules:
    def __init__(self, plan: Topology | None = None) -> None:
        self.raised: list[Raised] = []
        self._plan = _Plan(plan or Topology())
        self._groups: dict[tuple, _Group] = {}
        self._heard: dict[str, tuple[float, float]] = {}
        self._silent: set[str] = set()

    def step(self, reports: Iterable[Report], now: float) -> None:
        latest = {report.declaration.device: report for report in reports}
        for device, report in latest.items():
            if device not in self._heard:
                columns = report.declaration.columns
                self._groups.setdefault(columns, _Group(columns, self._plan)).add(report.declaration)
            self._heard[device] = now, report.declaration.interval_s
        for group in self._groups.values():
            for rule, (device, port) in group.step(latest, now):
                if rule == "hot_device":
                    self._raise("overheating", device, None, now)
                else:
                    self._raise(rule, device, port, now)
        silent = {name for name, (at, every) in self._heard.items() if now - at > max(_SILENT_S, 3 * every)}
        for device in sorted(silent - self._silent):
            facing = [up for group in self._groups.values() for up in group.links_up_towards(device, silent)]
            self._raise("device_down" if facing and not any(facing) else "device_silent", device, None, now)
        self._silent = silent

    def _raise(self, kind: str, device: str, port: str | None, now: float) -> None:
        self.raised.append(Raised(kind, device, port, now, None, str(len(self.raised)), kind in _CRITICAL))


class _Plan:
    """The labels that a site would copy from its plan onto each port's series."""

    def __init__(self, topology: Topology) -> None:
        self._devices = topology.devices
        self._links: dict[Endpoint, Link] = {end: link for link in topology.links for end in (link.a, link.b)}

    def peer(self, end: Endpoint) -> Endpoint | None:
        link = self._links.get(end)
        return link and (link.b if link.a == end else link.a)

    def speed_gbps(self, end: Endpoint) -> float:
        return (self._links[end].speed_gbps or 0) if end in self._links else 0

    def is_uplink(self, end: Endpoint) -> bool:
        peer = self.peer(end)
        return bool(peer) and [self._devices[each.device].role for each in (end, peer)] == [Role.LEAF, Role.SPINE]


class _Group:
    """The ports of all devices that report the same columns, in one matrix."""

    def __init__(self, columns: tuple, plan: _Plan) -> None:
        self._plan = plan
        self._column = {column.name: index for index, column in enumerate(columns)}
        self._counter = np.array([is_counter(column.name) for column in columns])
        self._tops = np.array([2**column.width - 1 if column.saturates else 2**64 - 1 for column in columns], np.uint64)
        self._rows: dict[str, slice] = {}
        self._declared: dict[str, Declaration] = {}
        self._ports: list[Endpoint] = []
        self._flaps: deque[tuple[float, np.ndarray]] = deque()
        self._values = np.zeros((0, len(columns)), np.uint64)
        self._device = np.zeros(0, int)
        self._times, self._top_speed = np.zeros((2, 0))
        self._was_up, self._had_burst, self._uplink, self._miswired = np.zeros((4, 0), bool)
        self._held = np.zeros((0, len(_RULES)), bool)
        self._open_until = np.zeros((0, len(_RULES)))

    def add(self, declaration: Declaration) -> None:
        ends = [Endpoint(declaration.device, port.name) for port in declaration.ports]
        self._rows[declaration.device] = rows = slice(len(self._ports), len(self._ports) + len(ends))
        self._ports += ends
        flags = ("_was_up", "_had_burst", "_uplink", "_miswired")
        for name in ("_values", "_device", "_times", "_top_speed", "_held", "_open_until", *flags):
            array = getattr(self, name)
            setattr(self, name, np.concatenate([array, np.zeros((len(ends), *array.shape[1:]), array.dtype)]))
        self._device[rows] = len(self._rows) - 1
        self._top_speed[rows] = [self._plan.speed_gbps(end) for end in ends]
        self._uplink[rows] = [self._plan.is_uplink(end) for end in ends]

    def links_up_towards(self, device: str, silent: set[str]) -> list[bool]:
        up = self._values.view(np.float64)[:, self._column["oper_up"]] > 0
        return [
            up[row]
            for name, declaration in self._declared.items()
            for row, port in enumerate(declaration.ports, self._rows[name].start)
            if name not in silent and port.neighbor and port.neighbor.device == device
        ]

    def step(self, reports: dict[str, Report], now: float) -> list[tuple[str, Endpoint]]:
        values, times = self._values.copy(), self._times.copy()
        for device, rows in self._rows.items():
            if report := reports.get(device):
                times[rows] = report.time
                if self._has_other_ports(report.declaration):
                    continue
                values[rows] = report.values
                if report.declaration is not self._declared.get(device):
                    self._note_neighbors(report.declaration)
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
        return [(_RULES[rule], self._ports[row]) for row, rule in np.argwhere(new)]

    def _has_other_ports(self, declaration: Declaration) -> bool:
        """The series of a host that has lost or gained an adapter stand still."""
        known = self._declared.get(declaration.device, declaration)
        return known is not declaration and [each.name for each in known.ports] != [
            each.name for each in declaration.ports
        ]

    def _note_neighbors(self, declaration: Declaration) -> None:
        self._declared[declaration.device] = declaration
        for row, port in enumerate(declaration.ports, self._rows[declaration.device].start):
            planned = self._plan.peer(self._ports[row])
            self._miswired[row] = bool(planned and port.neighbor and port.neighbor != planned)

    def _over_device(self, amounts: np.ndarray) -> np.ndarray:
        return np.bincount(self._device, amounts)[self._device]

    def _flapping(self, downs: np.ndarray, now: float) -> np.ndarray:
        if downs.any():
            self._flaps.append((now, np.repeat(np.arange(len(downs)), np.minimum(downs, 10).astype(int))))
        while self._flaps and self._flaps[0][0] <= now - max(_FLAP_LIMITS):
            self._flaps.popleft()
        flapping = np.zeros(len(downs), bool)
        for window_s, limit in _FLAP_LIMITS.items():
            if recent := [rows for at, rows in self._flaps if at > now - window_s]:
                flapping |= np.bincount(np.concatenate(recent), minlength=len(downs)) >= limit
        return flapping

    def _breaches(self, values: np.ndarray, rises: np.ndarray, seconds: np.ndarray, now: float) -> np.ndarray:
        def level(name: str) -> np.ndarray:
            return values.view(np.float64)[:, self._column[name]] if name in self._column else np.zeros(len(values))

        def rise(*prefixes: str) -> np.ndarray:
            return rises[:, [at for name, at in self._column.items() if name.startswith(prefixes)]].sum(axis=1)

        def pause_share(way: str) -> np.ndarray:
            if any("pause_us" in name for name in self._column):
                return rise(f"pfc_{way}_pause_us") / 1e6 / seconds
            return rise(f"pfc_{way}_frames") * 65535 * 512 / bits

        speed, up = np.maximum(level("speed_gbps"), 1), level("oper_up") > 0
        bits = speed * 1e9 * seconds
        self._top_speed, self._was_up = np.maximum(self._top_speed, speed), self._was_up | up
        corrected = next(
            (name for name in ("fec_corrected_bits", "fec_corrected_codewords") if name in self._column), ""
        )
        ber = rises[:, self._column[corrected]] / (1.0625 * bits) if corrected else level("pre_fec_ber")
        lost = rise("fec_uncorrectable", "crc_errors")
        # A rule over a window still holds a large burst at the next sample.
        after_burst, self._had_burst = self._had_burst, lost > 100
        load, pausing = rise("tx_bytes") * 8 / bits, pause_share("tx")
        uplinks = self._uplink & up
        mean_uplink_load = self._over_device(load * uplinks) / np.maximum(1, self._over_device(uplinks))
        marks_nothing = ("ecn_marked_packets" in self._column) & (self._over_device(rise("ecn_marked")) == 0)
        by_priority = any(name.startswith("rx_discards_p") for name in self._column)
        hot, first_of_device = level("module_temp_c") >= 70, np.diff(self._device, prepend=-1) > 0
        breaches = {
            "bad_link": (ber >= 3e-5) | (lost > 0) | after_burst,
            "link_degrading": (ber < 3e-5) & ((ber >= 3e-6) | up & (level("rx_power_dbm") < level("rx_power_low_dbm"))),
            "link_down": self._was_up & ~up & (level("admin_up") > 0),
            "link_flapping": self._flapping(rise("link_downs"), now),
            "speed_mismatch": up & (speed < self._top_speed),
            "miswired": self._miswired,
            "pause_storm": (pausing > 0.3) | (rise("xmit_wait_ticks") * 4e-9 > 0.3 * seconds),
            "pfc_deadlock": (pause_share("rx") > 0.99) & (load == 0) & ("ecn_marked_packets" in self._column),
            "congestion": load > 0.9,
            "uplink_imbalance": uplinks & (load > 0.5) & (load > 1.8 * mean_uplink_load),
            "ecn_ineffective": (rise("cnp_ignored") > 0) | marks_nothing & (pausing > 0.05),
            "lossless_drops": rise("rx_discards_p" if by_priority else "rx_discards", "tx_discards") > 0,
            "retransmissions": rise("packet_seq_errors", "ack_timeouts") > seconds,
            "overheating": hot,
            "hot_device": first_of_device & (self._over_device(hot) > np.maximum(2, self._over_device(up) / 2)),
            "latency": (level("rtt_us") > 30) & (level("rtt_us") < 500),  # beyond that it is a link between sites
            "counter_saturated": ((values == self._tops) & self._counter).any(axis=1),
        }
        return np.column_stack([breaches[rule] for rule in _RULES])
