"""InfiniBand, RoCE and Ethernet ports in sysfs."""

import re
from dataclasses import dataclass
from pathlib import Path

from collector.model.catalogue import CATALOGUE
from collector.parsing.counters import parse_counter
from collector.sources.common.readings import PortReading
from collector.sources.hosts.counter_files import CounterFiles, read_file
from collector.sources.hosts.rdma_state import set_state
from collector.topology.adapters import adapter_port
from collector.topology.names import assigned_guid, natural_order

_ERRORS = {
    "symbol_errors": "symbol_error",
    "crc_errors": "port_rcv_errors",
    "link_downs": "link_downed",
    "tx_discards": "port_xmit_discards",
    "xmit_wait_ticks": "port_xmit_wait",
}
# Data counters are in words of four bytes, whatever the number of lanes.
_TRAFFIC = {
    "rx_bytes": ("port_rcv_data", 4),
    "tx_bytes": ("port_xmit_data", 4),
    "rx_packets": ("port_rcv_packets", 1),
    "tx_packets": ("port_xmit_packets", 1),
}
_OTHER_ERRORS = ("link_error_recovery", "local_link_integrity_errors", "excessive_buffer_overrun_errors")
# mlx5's name first, then those of bnxt_re, EFA and rxe. siw has no counters.
# rxe's completer_retry_err is left out: its timer also fires on a healthy link, several times a second.
# Marks that a NIC receives are not ecn_marked_packets, which an egress sets.
_TRANSPORT = {
    "cnp_sent": ("np_cnp_sent", "tx_cnp_pkts", "np_cnp_pkts"),
    "cnp_handled": ("rp_cnp_handled", "rx_cnp_pkts"),
    "cnp_ignored": ("rp_cnp_ignored",),
    "out_of_sequence": ("out_of_sequence", "oos_drop_count", "out_of_seq_request"),
    "packet_seq_errors": ("packet_seq_err", "seq_err_naks_rcvd", "rcvd_seq_err"),
    "ack_timeouts": ("local_ack_timeout_err", "to_retransmits", "retrans_timeout_events"),
    "retransmissions": ("roce_adp_retrans", "retrans_pkts"),
}
# EFA and rxe have no folder named counters. EFA counts bytes, not words, and rxe only packets.
_DRIVERS_TRAFFIC = {
    "rx_bytes": ("rx_bytes",),
    "tx_bytes": ("tx_bytes",),
    "rx_packets": ("rx_pkts", "rcvd_pkts"),
    "tx_packets": ("tx_pkts", "sent_pkts"),
    "rx_discards": ("rx_drops",),
}
_IFF_UP = 1


@dataclass(frozen=True, slots=True)
class Nic:
    """One physical port: a port of an RDMA device, a netdev, or both."""

    name: str
    rdma_port: Path | None = None
    netdev: Path | None = None  # not IP over InfiniBand, whose counters are not the port's
    guid: str = ""  # the adapter's node GUID
    aliases: tuple[str, ...] = ()

    @property
    def rdma_device(self) -> str:
        return self.rdma_port.parent.parent.name if self.rdma_port else ""

    @property
    def has_vanished(self) -> bool:
        """The adapter fell off the bus, or its driver let go of it."""
        folder = self.rdma_port or self.netdev
        return folder is not None and not folder.exists()


def find_nics(root: Path) -> list[Nic]:
    """Virtual functions repeat their parent's port, and count only where there is nothing else, as in a guest."""
    netdevs = [path for path in _children(root / "class/net") if _is_ethernet_port(path)]
    nics = []
    for device in _without_virtual_functions(_children(root / "class/infiniband")):
        ports = [port for port in _children(device / "ports") if port.name.isdecimal()]
        for port in ports:
            name = adapter_port(device.name, port.name)
            candidates = (root / "class/net" / each for each in _netdev_names(port, len(ports), netdevs))
            netdev = next((path for path in candidates if path.is_dir()), None)
            guid = assigned_guid(read_text(device / "node_guid"))
            aliases = (guid and f"{guid}/{port.name}", netdev and netdev.name, _described_name(port))
            is_infiniband = read_text(port / "link_layer") == "InfiniBand"
            others = tuple(alias for alias in aliases if alias and alias != name)
            nics.append(Nic(name, port, None if is_infiniband else netdev, guid, others))
    taken = {nic.netdev for nic in nics}
    return nics + [Nic(path.name, None, path) for path in _without_virtual_functions(netdevs) if path not in taken]


def read_nic(nic: Nic, with_other_errors: bool = False, files: CounterFiles | None = None) -> PortReading:
    reading = PortReading(nic.name, aliases=nic.aliases, adapter_guid=nic.guid)
    if nic.has_vanished:
        reading.values |= {"oper_up": 0, "adapter_missing": 1}
        return reading
    if nic.rdma_port:
        set_state(
            reading, *(read_text(f"{nic.rdma_port}/{file}") for file in ("state", "phys_state", "rate", "link_layer"))
        )
        (files := files or CounterFiles()).note_state(
            (reading.values.get("oper_up"), reading.values.get("subnet_active"))
        )
        _read_rdma_counters(nic.rdma_port, reading, files)
    if nic.rdma_port and with_other_errors:
        counts = {name: _count_in(nic.rdma_port / "counters" / name) for name in _OTHER_ERRORS}
        reading.other_errors = {name: count for name, count in counts.items() if count is not None}
    rdma_is_down = reading.values.get("oper_up") == 0
    if nic.netdev:
        reading.absorb(_read_netdev(nic.netdev, with_traffic=not nic.rdma_port))
    # The files of one port can disagree, and jobs need all of it.
    if rdma_is_down or reading.values.get("admin_up") == 0:
        reading.values["oper_up"] = 0
    reading.errors_unreadable = not reading.values.keys() & {"symbol_errors", "crc_errors", "link_downs"}
    return reading


def _read_rdma_counters(port: Path, reading: PortReading, files: CounterFiles) -> None:
    def count_in(file: str) -> int | None:
        return parse_counter(files.read(f"{port}/{file}"))

    for name, file in _ERRORS.items():
        count, bits = count_in(f"counters/{file}"), CATALOGUE[name].infiniband_bits
        fits = count is not None and count < 2**bits
        reading.count(name, count, bits if fits else 64, saturates=fits)
    reading.count("rx_discards", count_in("counters/port_rcv_discards"))
    for name, (file, scale) in _TRAFFIC.items():
        words = count_in(f"counters/{file}")
        if words in (None, 2**32 - 1) and (wide := count_in(f"counters_ext/{file}_64")) is not None:
            words = wide
        reading.count_words(name, words, scale)
    for name, names in (_TRANSPORT if (port / "counters").is_dir() else _TRANSPORT | _DRIVERS_TRAFFIC).items():
        texts = (files.read(f"{port}/hw_counters/{file}") for file in names)
        reading.count(name, parse_counter(next(filter(None, texts), "")))


def _read_netdev(netdev: Path, with_traffic: bool) -> PortReading:
    """The kernel's traffic counters miss RDMA, which bypasses it."""
    reading = PortReading()
    if re.fullmatch("0x[0-9a-f]+", flags := read_text(netdev / "flags")):
        reading.values["admin_up"] = int(flags, 16) & _IFF_UP
    if (state := read_text(netdev / "operstate")) not in ("", "unknown"):
        reading.values["oper_up"] = int(state == "up")
    if (megabits := _count_in(netdev / "speed")) and megabits < 2**32 - 1:
        reading.values["speed_gbps"] = megabits / 1000
    reading.count("link_downs", _count_in(netdev / "carrier_down_count"), 32)
    reading.count("crc_errors", _count_in(netdev / "statistics/rx_crc_errors"))
    for name in _TRAFFIC if with_traffic else ():
        reading.count(name, _count_in(netdev / "statistics" / name))
    return reading


def adapter_model(nic: Nic) -> str:
    if nic.rdma_port:
        files = [nic.rdma_port.parent.parent / name for name in ("hca_type", "board_id")]
    else:
        files = [nic.netdev / "device" / name for name in ("vendor", "device") if nic.netdev]
    return " ".join(map(read_text, files)).strip()


def pci_address(nic: Nic) -> str:
    """Empty where the adapter has vanished, or is on no such bus."""
    device = (nic.rdma_port.parent.parent if nic.rdma_port else nic.netdev or Path()) / "device"
    found = re.search(r"(?m)^PCI_SLOT_NAME=(\S+)", read_text(device / "uevent"))
    name = found[1] if found else device.resolve().name
    return name if ":" in name else ""


def _described_name(port: Path) -> str:
    """`HCA-1` of the node description `gpu01 HCA-1`, which is how ibnetdiscover names the port."""
    described = re.fullmatch(r"\S+ ([\w-]{1,32})", read_text(port.parent.parent / "node_desc"), re.ASCII)
    return adapter_port(described[1], port.name) if described else ""


def _netdev_names(port: Path, port_count: int, netdevs: list[Path]) -> list[str]:
    """Those of the same PCI function first: the GID table names the bond, where there is one."""
    device = port.parent.parent
    siblings = [path for path in _children(device / "device/net") if not _is_representor(path)]
    siblings += [path for path in netdevs if (path / "device/infiniband" / device.name).exists()]
    own = [path.name for path in siblings if port_count == 1 or read_text(path / "dev_port") == str(int(port.name) - 1)]
    return [name for name in (*own, read_text(port / "gid_attrs/ndevs/0")) if re.fullmatch(r"\w[\w.@:-]{0,63}", name)]


def _is_ethernet_port(netdev: Path) -> bool:
    return (netdev / "device").exists() and read_text(netdev / "type") in ("1", "") and not _is_representor(netdev)


def _is_representor(netdev: Path) -> bool:
    return bool(re.match(r"(c\d+)?pf\d", read_text(netdev / "phys_port_name")))


def _without_virtual_functions(devices: list[Path]) -> list[Path]:
    return [path for path in devices if not (path / "device/physfn").exists()] or devices


def _children(folder: Path) -> list[Path]:
    try:
        found = [path for path in folder.iterdir() if path.name.isprintable()]
    except OSError:
        return []
    return sorted(found, key=lambda path: natural_order(path.name))


def _count_in(file: Path | str) -> int | None:
    return parse_counter(read_text(file))


def read_text(file: Path | str) -> str:
    """Empty where the file is missing or the driver refuses the read."""
    try:
        return read_file(file)
    except OSError:
        return ""
