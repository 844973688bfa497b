"""A small fabric whose rates a test sets by hand, with the engine watching it.

Hosts gpu0..3 have NICs mlx5_0 and mlx5_1, on swp1..4 of leaf0 and leaf1. A leaf's swp11 and swp12 go to spine0, and its
swp13 and swp14 to spine1; there they arrive on swp1 and swp2 from leaf0, and on swp3 and swp4 from leaf1.
"""

from collections import defaultdict
from dataclasses import replace

from collector.engine import Engine
from collector.model.catalogue import Role, is_counter
from collector.model.samples import Column, Declaration, Endpoint, Port, Report
from collector.service.config import Config
from collector.topology.graph import Device, Link, Topology

START = 1_800_000_000.0
LINE_BITS = 425e9
LINE_BYTES = 50e9
HEALTHY = {
    "admin_up": 1,
    "oper_up": 1,
    "speed_gbps": 400,
    "link_downs": 0,
    "crc_errors": 0,
    "rx_discards": 0,
    "rx_bytes": 0.4 * LINE_BYTES,
    "tx_bytes": 0.4 * LINE_BYTES,
    "fec_corrected_bits": 1e-9 * LINE_BITS,
    "fec_uncorrectable_codewords": 0,
    "pfc_rx_pause_us_p3": 0,
    "pfc_tx_pause_us_p3": 0,
    "pfc_rx_frames_p3": 0,
    "pfc_tx_frames_p3": 0,
    "rx_power_dbm": 1.0,
    "tx_power_dbm": 2.0,
    "module_temp_c": 50.0,
}
PAUSE_TIME = ("pfc_rx_pause_us_p3", "pfc_tx_pause_us_p3")


def at(text):
    return Endpoint(*text.split())


def two_tiers(rack=None):
    links = [
        Link(at(f"gpu{host} mlx5_{nic}"), at(f"leaf{nic} swp{host + 1}"), 400) for host in range(4) for nic in (0, 1)
    ]
    links += [
        Link(at(f"leaf{leaf} swp{11 + up}"), at(f"spine{up // 2} swp{1 + 2 * leaf + up % 2}"), 400)
        for leaf in (0, 1)
        for up in range(4)
    ]
    roles = {"g": Role.HOST, "l": Role.LEAF, "s": Role.SPINE}
    names = {end.device for link in links for end in (link.a, link.b)}
    return Topology(
        {name: Device(name, roles[name[0]], rack if name[0] == "g" else None) for name in sorted(names)}, links
    )


class Rig:
    """A counter's value in `rates` is its rise per second; any other is the reading itself."""

    def __init__(
        self, *, interval=10.0, topology=None, plan=True, detectors=None, without=(), extra=None, neighbors=False
    ):
        self.topology, self.interval, self.now = topology or two_tiers(), interval, START
        self.detectors = Config.model_validate({"detectors": detectors or {}}).detectors
        self.engine = Engine(self.detectors, self.topology if plan else None)
        self.peers = {end: far for link in self.topology.links for end, far in ((link.a, link.b), (link.b, link.a))}
        self._healthy = {
            end: {
                name: value
                for name, value in (
                    HEALTHY | (extra or {}) | ({} if end.device[0] == "g" else {"ecn_marked_packets": 1000})
                ).items()
                if name not in without
            }
            for end in self.peers
        }
        self.rates = {end: dict(rates) for end, rates in self._healthy.items()}
        self.totals = defaultdict(lambda: defaultdict(float))
        self.ports = {end: Port(end.port, far if neighbors else None) for end, far in self.peers.items()}
        self.widths, self.silent, self.alerts = {}, set(), {}

    def set(self, port, **rates):
        self.rates[at(port)] |= {name: value for name, value in rates.items() if name in self.rates[at(port)]}

    def both(self, port, **rates):
        self.set(port, **rates)
        self.set(str(self.peers[at(port)]), **rates)

    def ber(self, port, ber, **rates):
        self.set(port, fec_corrected_bits=ber * LINE_BITS, **rates)

    def bump(self, port, both=False, **rises):
        for end in (at(port), self.peers[at(port)])[: 1 + both]:
            for name, rise in rises.items():
                self.totals[end][name] += rise

    def load(self, port, share, marked=0.0001):
        """Traffic leaving `port`."""
        self.set(port, tx_bytes=share * LINE_BYTES, ecn_marked_packets=marked * share * LINE_BYTES / 4096)
        self.set(str(self.peers[at(port)]), rx_bytes=share * LINE_BYTES)

    def pause(self, port, share, load=None):
        """`port` pauses its peer."""
        sender = str(self.peers[at(port)])
        self.set(port, pfc_tx_pause_us_p3=share * 1e6, pfc_tx_frames_p3=share * 24_000)
        self.set(sender, pfc_rx_pause_us_p3=share * 1e6, pfc_rx_frames_p3=share * 24_000)
        self.load(sender, 0.4 * (1 - share) if load is None else load)
        self.set(sender, xmit_wait_ticks=share / 4e-9)

    def storm(self, root, share=1.0):
        """Each switch that is paused pauses all its other senders, a little less."""
        self.pause(root, share)
        wave, reached = [self.peers[at(root)]], {at(root).device}
        while wave:
            share, blocked, wave = share * 0.8, wave, []
            devices = {end.device for end in blocked if end.device[0] != "g"} - reached
            reached |= devices
            for end in self.peers:
                if end.device in devices and end not in blocked:
                    self.pause(str(end), share)
                    wave.append(self.peers[end])

    def redeclare(self, port, **fields):
        self.ports[at(port)] = self.ports[at(port)]._replace(**fields)

    def heal(self):
        self.rates, self.silent = {end: dict(rates) for end, rates in self._healthy.items()}, set()

    def reports(self):
        self.now += self.interval
        devices = defaultdict(list)
        for end, rates in self.rates.items():
            for name in filter(is_counter, rates):
                self.totals[end][name] += rates[name] * self.interval
            devices[end.device].append(end)
        reports = []
        for device, ends in devices.items():
            columns = tuple(Column(name, *self.widths.get(name, ())) for name in self._healthy[ends[0]])
            declaration = Declaration(device, tuple(self.ports[end] for end in ends), columns, self.interval)
            rows = [
                {
                    name: int(self.totals[end][name]) if is_counter(name) else value
                    for name, value in self.rates[end].items()
                }
                for end in ends
            ]
            if device not in self.silent:
                reports.append(Report.from_values(declaration, self.now, rows))
        return reports

    def run(self, seconds):
        for _ in range(round(seconds / self.interval)):
            reports = self.reports()
            self.alerts |= {alert.id: alert for alert in self.engine.step(reports, self.now)}
        self.alerts |= {alert.id: alert for alert in self.engine.finish()}
        assert not self.engine.ports.failures and not self.engine.diagnoser.stage.failures
        return self

    @property
    def seen(self):
        """Every alert so far, oldest first, as "kind device port"."""
        return [" ".join(filter(None, (each.kind, each.device, each.port))) for each in self.alerts.values()]

    @property
    def only(self):
        (alert,) = self.alerts.values()
        return alert

    @property
    def last(self):
        return max(self.alerts.values(), key=lambda alert: alert.detected_at)


def warm(**options):
    return Rig(**options).run(12 * options.get("interval", 10))


def with_links(topology, **fields):
    return replace(topology, links=[replace(link, **fields) for link in topology.links])
