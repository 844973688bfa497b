"""A fat-tree of any size whose counters cost almost nothing to produce. For load, not for accuracy."""

from pathlib import Path

import numpy as np

from collector.model.catalogue import Role
from collector.model.device_settings import SETTINGS, SettingScope
from collector.model.facts import DeviceFacts
from collector.model.samples import Column, Declaration, Endpoint, Port

INTERVAL_S = 10.0
HOST_PORTS, SWITCH_PORTS, PORTS_PER_UNIT = 8, 64, 1024
LINE_BITS = 425e9
# Rises per second of a 400G port that is a third full, at a pre-FEC BER of 1e-9.
RATES = {
    **dict.fromkeys(("rx_bytes", "tx_bytes"), 1.6e10),
    **dict.fromkeys(("rx_packets", "tx_packets"), 4e6),
    **dict.fromkeys(("fec_corrected_bits", "fec_corrected_symbols", "fec_corrected_codewords", "fec_bin_1"), 425.0),
    "fec_bin_0": 78_125_000.0,
    **dict.fromkeys(("ecn_marked_packets", "cnp_handled"), 50.0),
    **{f"pfc_{way}_{what}_p3": 2.0 for way in ("rx", "tx") for what in ("frames", "pause_us")},
    **dict.fromkeys(("rx_discards", "tx_discards", "link_downs", "crc_errors", "symbol_errors"), 0.0),
    **dict.fromkeys(
        ("pfc_watchdog_events", "out_of_sequence", "packet_seq_errors", "ack_timeouts", "cnp_ignored"), 0.0
    ),
    **dict.fromkeys(("fec_uncorrectable_codewords", *(f"fec_bin_{bad}" for bad in range(2, 16))), 0.0),
}
LEVELS = {
    "admin_up": 1.0,
    "oper_up": 1.0,
    "speed_gbps": 400.0,
    "rx_power_dbm": 0.5,
    "tx_power_dbm": 2.0,
    "module_temp_c": 50.0,
}
# A healthy host's. `{port}` counts a host's ports, and `{host}` the hosts.
HOST_SETTINGS = {
    **{"netdev": "enp{port}s0np0", "pci_address": "0000:{port}a:00.0", "board": "MT_0000000838", "model": "MT4129"},
    **{"mtu": "9000", "active_mtu": "4096", "link_layer": "ethernet", "firmware": "28.43.2026", "driver": "24.10"},
    **{"platform": "bare_metal", "gpu_model": "NVIDIA H100", "gpus": "8", "gpu_driver": "570.124.06", "has_gpu": "yes"},
    **dict.fromkeys(("pcie_link", "pcie_link_best", "pcie_capability"), "32 GT/s x16"),
    **{"pcie_link_at": "0000:{port}a:00.0", "pcie_bridges": "0000:{port}9:00.0 0000:{port}8:00.0 0000:{port}7:01.0"},
    **{"architecture": "x86_64", "kernel": "6.8.0", "acs": "direct", "iommu": "passthrough", "memlock": "unlimited"},
    **{"peermem": "loaded", "gpu_driver_kind": "open", "nvlink_registration": "registered", "has_nvswitch": "yes"},
    **{"fabric_manager": "running", "gid_address": "ipv4", "addresses": "10.{port}.{host}/16"},
    "gids": "0:link-local/v1 1:link-local/v2 2:ipv4/v1 3:ipv4/v2",
    "dscp_map": "0-7:0 8-15:1 16-23:2 24-31:3 32-39:4 40-47:5 48-55:6 56-63:7",
    **{"trust": "dscp", "pfc": "3", "ecn": "0-7", "global_pause": "off", "traffic_class": "106", "fec_mode": "rs"},
    **{"arp_ignore": "2", "arp_filter": "0", "rp_filter": "2", "all_arp_ignore": "2", "gateway_route": "yes"},
}
_AT = {name: index for index, name in enumerate(RATES)}


class SyntheticFabric:
    """Hosts of 8 NICs on rails, and leaves and spines of 64 ports. `ports` is a multiple of 1,024."""

    def __init__(self, ports: int) -> None:
        nics = ports // 4
        hosts, leaves, spines = nics // HOST_PORTS, nics // 32, nics // SWITCH_PORTS
        tiers = ((Role.HOST, "gpu", hosts), (Role.LEAF, "leaf", leaves), (Role.SPINE, "spine", spines))
        self.devices = [(f"{prefix}{number:05}", role) for role, prefix, count in tiers for number in range(count)]
        sizes = np.repeat([HOST_PORTS, SWITCH_PORTS], [hosts, leaves + spines])
        self.starts = np.concatenate([[0], np.cumsum(sizes)])
        self.owner = np.repeat(np.arange(len(sizes)), sizes)
        self.hosts, self.size, self.peer = hosts, ports, np.empty(ports, np.intp)
        host, rail = np.divmod(np.arange(nics), HOST_PORTS)
        leaf, uplink = np.divmod(np.arange(nics), 32)
        random = np.random.default_rng(0)
        # Each of a leaf's uplinks goes to a spine at random, so any switch is a few hops from any other.
        second, spine = np.divmod(np.array([random.permutation(leaves) for _ in range(32)])[uplink, leaf], spines)
        for one, other in (
            (np.arange(nics), self.starts[hosts + host // 32 * HOST_PORTS + rail] + host % 32),
            (
                self.starts[hosts + leaf] + 32 + uplink,
                self.starts[hosts + leaves + spine] + 2 * uplink + second,
            ),
        ):
            self.peer[one], self.peer[other] = other, one
        self._noise = random.uniform(0.8, 1.2, (4096 + SWITCH_PORTS, 1))
        self._rates = np.tile(np.array(list(RATES.values()), np.float32), (ports, 1))
        self._values = np.zeros((ports, len(RATES) + len(LEVELS)), np.uint64)
        self._values.view(np.float64)[:, len(RATES) :] = list(LEVELS.values())

    def endpoint(self, port: int) -> Endpoint:
        device = self.owner[port]
        place = port - self.starts[device]
        return Endpoint(self.devices[device][0], f"mlx5_{place}" if device < self.hosts else f"swp{place + 1}")

    def declaration(self, device: int) -> Declaration:
        rows = range(self.starts[device], self.starts[device + 1])
        ports = tuple(Port(self.endpoint(row).port, self.endpoint(self.peer[row]), f"SN{row:010}") for row in rows)
        columns = tuple(Column(name, 64 * (name in RATES)) for name in RATES | LEVELS)
        name, role = self.devices[device]
        return Declaration(name, ports, columns, INTERVAL_S, "bench", role=role, rack=f"rack{device // 8}")

    def facts(self, device: int) -> DeviceFacts | None:
        """A host's settings and a quiet log. A tenth of the hosts have had an upgrade, so comparing is not trivial."""
        if device >= self.hosts:
            return None
        settings = {}
        for name, text in (HOST_SETTINGS | ({} if device % 10 else {"firmware": "28.44.1036"})).items():
            for port in range(HOST_PORTS):
                place = f"mlx5_{port}" if SETTINGS[name].scope is SettingScope.PORT else ""
                settings[place, name] = text.format(port=port, host=f"{device // 250}.{device % 250 + 1}")
        return DeviceFacts(settings, ())

    def write_topology(self, path: Path) -> None:
        ends = np.flatnonzero(self.peer > np.arange(self.size))
        rows = (",".join((*self.endpoint(end), *self.endpoint(self.peer[end]), "400\n")) for end in ends)
        path.write_text("device,port,peer_device,peer_port,speed_gbps\n" + "".join(rows))

    def sample(self, device: int, number: int) -> np.ndarray:
        """The device's matrix, one interval on."""
        start, end = self.starts[device], self.starts[device + 1]
        offset = (device * 31 + number * 97) % 4096
        rises = self._rates[start:end] * (self._noise[offset : offset + end - start] * INTERVAL_S)
        held = slice(_AT["pfc_rx_frames_p3"], _AT["pfc_tx_pause_us_p3"] + 1)
        rises[:, held] = self._rates[start:end, held] * INTERVAL_S
        self._values[start:end, : len(RATES)] += rises.astype(np.uint64)
        return self._values[start:end]

    def spoil_link(self, number: int) -> None:
        """Each number is a NIC of another host and leaf, so that no two faults are taken for one."""
        port = (number * 37 + 5) % self.hosts * HOST_PORTS + number % HOST_PORTS
        self._rates[port, _AT["fec_corrected_bits"]] = 1e-4 * LINE_BITS
        self._values.view(np.float64)[port, len(RATES) + list(LEVELS).index("rx_power_dbm")] = -5.0

    def start_storm(self, root: int, most_paused: int) -> None:
        """A stuck NIC, whose pauses spread switch by switch until they hold this many ports."""
        reached, wave, share = np.arange(len(self.devices)) < self.hosts, np.array([root]), 1.0
        while len(wave := wave[:most_paused]):
            blocked = self.peer[wave]
            for ports, way, traffic in ((wave, "tx", "rx_bytes"), (blocked, "rx", "tx_bytes")):
                self._rates[ports, _AT[f"pfc_{way}_pause_us_p3"]] = share * 1e6
                self._rates[ports, _AT[traffic]] = RATES[traffic] * (1 - share)
            arrived = np.zeros_like(reached)
            arrived[self.owner[blocked]] = True
            arrived &= ~reached
            reached |= arrived
            most_paused, share = most_paused - len(wave), share * 0.85
            wave = np.setdiff1d(np.flatnonzero(arrived[self.owner]), blocked)
