"""RoCE's settings from a sysfs root, and on a live host from the programs that ask the kernel for the rest."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from collector.model.catalogue import PRIORITIES
from collector.model.errors import InputError
from collector.model.roce_values import OFF
from collector.sources.common.host_reading import UNNAMED_PORT, HostReading
from collector.sources.common.programs import ToolError, Tools
from collector.sources.hosts.machine import Machine
from collector.sources.hosts.roce import dcbx, gids, link_modes, nccl, qos, routing
from collector.sources.hosts.sysfs import Nic, read_text

_Reader = Callable[[str, str], HostReading | Sequence[HostReading] | None]
# Each only reads, and needs no privilege. `cma_roce_tos` is not among them: even to read, it makes a folder.
_OF_THE_HOST: tuple[tuple[str, _Reader], ...] = (
    ("ip -j -4 addr show", routing.read_interfaces),
    ("ip -j -4 rule show", routing.read_rules),
    ("ip -j -4 route show", routing.read_routes),
    ("lldpctl -f json", dcbx.read_lldpd),
)
_OF_A_PORT: tuple[tuple[str, _Reader], ...] = (
    ("dcb pfc show dev", qos.read_dcb),
    ("dcb -N app show dev", qos.read_dcb),
    ("ethtool -a", link_modes.read_link_modes),
    ("ethtool --show-fec", link_modes.read_link_modes),
)
_LONGEST_NCCL_CONF = 1 << 16


def read_roce(machine: Machine) -> HostReading:
    root, reading = machine.sysfs, HostReading()
    nics = [nic for nic in machine.nics if not _is_infiniband(nic)]
    netdevs = [nic.netdev.name for nic in nics if nic.rdma_port and nic.netdev]
    if machine.tools and netdevs:
        for netdev, each in _ask_programs(machine.tools, netdevs):
            named = {(netdev if port == UNNAMED_PORT else port, name): v for (port, name), v in each.settings.items()}
            reading.settings |= {key: text for key, text in named.items() if key[0] in ("", *netdevs)}
            reading.unread += [problem for problem in each.unread if problem not in reading.unread]
    if machine.tools and not netdevs:
        return reading
    for nic in nics:
        reading.settings |= {(nic.name, name): text for name, text in _in_sysfs(root, nic).items() if text}
    conf = root.parent / "proc/sys/net/ipv4/conf"
    interfaces = ["all", *(netdevs or (folder.name for folder in conf.glob("*")))]
    found = ((each, name, read_text(f"{conf}/{each}/{name}")) for each in interfaces for name in routing.ARP_SETTINGS)
    reading.settings |= routing.arp_reading(each for each in found if each[2]).settings
    reading.settings |= _in_nccl_conf(root.parent / "etc/nccl.conf", is_live=bool(machine.tools))
    return reading


def _is_infiniband(nic: Nic) -> bool:
    return bool(nic.rdma_port) and read_text(f"{nic.rdma_port}/link_layer") not in ("Ethernet", "")


def _in_sysfs(root: Path, nic: Nic) -> dict[str, str]:
    settings = {}
    if nic.netdev and (ecn := nic.netdev / "ecn").is_dir():
        files = ((str(each), f"{ecn}/roce_{end}/enable/{each}") for end in ("np", "rp") for each in PRIORITIES)
        settings["ecn"] = qos.ecn_by_priority((priority, read_text(file)) for priority, file in files)
    if port := nic.rdma_port:
        settings |= gids.read_port_folder(port)
        if (forced := port.parent.parent / "tc" / port.name / "traffic_class").is_file():
            settings["traffic_class"] = qos.forced_class(read_text(forced))
        in_configfs = f"{root}/kernel/config/rdma_cm/{nic.rdma_device}/ports/{port.name}"
        settings["rdma_cm_traffic_class"] = read_text(f"{in_configfs}/default_roce_tos")
    return settings


def _in_nccl_conf(path: Path, is_live: bool) -> dict[tuple[str, str], str]:
    if not path.is_file():
        return {("", "nccl_config"): OFF} if is_live else {}
    try:
        with path.open(errors="replace") as file:
            reading = nccl.read_nccl_settings(file.read(_LONGEST_NCCL_CONF))
    except OSError:
        return {}
    return reading.settings if reading else {("", "nccl_config"): OFF}


def _ask_programs(tools: Tools, netdevs: list[str]) -> Iterator[tuple[str, HostReading]]:
    """Each reading comes with the netdev that it was asked of."""
    calls = [(command, read, "") for command, read in _OF_THE_HOST]
    calls += [(command, read, netdev) for netdev in netdevs for command, read in _OF_A_PORT]
    programs = {name: tools.find(name) for name in {command.split()[0] for command, _, _ in calls}}
    for command, read, netdev in calls:
        name, *arguments = words = [*command.split(), *netdev.split()]
        try:
            if program := programs[name]:
                found = read(tools.run(program, *arguments), " ".join(words))
                yield from ((netdev, each) for each in ([found] if isinstance(found, HostReading) else found or ()))
            elif name != "lldpctl":
                yield netdev, HostReading(unread=[f"the RoCE settings that need {name}, which is not installed"])
        except (ToolError, InputError) as error:
            why = "lldpd did not answer" if name == "lldpctl" else error
            yield netdev, HostReading(unread=[f"{command}: {why}"])
