"""The tools whose saved output `inspect` reads. A new one is a row of `TOOLS`."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from collector.parsing.json_output import json_documents
from collector.sources.common.host_reading import HostReading
from collector.sources.common.readings import PortReading
from collector.sources.hosts import adapter_tools, ethtool, mlxlink, modules, nvlink, rdma_state, sonic, sonic_settings
from collector.sources.hosts.gpu_fabric import services, smi
from collector.sources.hosts.pci.lspci import read_lspci
from collector.sources.hosts.roce import dcbx, gids, link_modes, nccl, qos, routing
from collector.sources.hosts.subnet import diags, opensm_log
from collector.sources.hosts.system import outputs as system
from collector.sources.infiniband import perfquery
from collector.sources.logs import reading as kernel_log

Readings: TypeAlias = HostReading | Sequence[HostReading | PortReading] | None


class Tool(NamedTuple):
    title: str
    command: str  # a pattern for the start of its command line, after sudo and the program's folder
    # Output without that command line is read if, in lower case, it has one of these. All output is searched for them.
    markers: tuple[str | re.Pattern[str], ...]
    read: Callable[[str, str], Readings]  # one host's output, and the command line, which may be empty or another's
    stream: Callable[[Iterable[str]], Readings] | None = None  # for a long log, which comes in blocks of whole lines
    of_links: bool = False  # where its output is not understood, the ports that it was asked about are `unknown`
    of_rdma_ports: bool = False  # its readings have an RDMA device for their device
    reads_silence: bool = False  # its command says something by printing nothing


def _of_links(
    title: str,
    command: str,
    markers: tuple[str | re.Pattern[str], ...],
    read_text: Callable[[str], list[PortReading]],
    read_json: Callable[[object], list[PortReading]] | None = None,
) -> Tool:
    def read(text: str, _: str) -> list[PortReading]:
        from_json = [reading for each in json_documents(text) for reading in read_json(each)] if read_json else []
        return from_json + read_text(text)

    return Tool(title, command, markers, read, of_links=True)


def _of_rdma(
    title: str, command: str, markers: tuple[str | re.Pattern[str], ...], read: Callable[[str], Readings]
) -> Tool:
    return Tool(title, command, markers, lambda text, _: read(text), of_links=True, of_rdma_ports=True)


_STATE = re.compile(r"state\s{0,64}:(?!\s*+port_)")
_OF_MLXLINK = (
    re.compile(r"speed\s{0,64}:"),
    re.compile(r"width\s{0,64}:"),
    '"result"',
    "physical ber",
    "symbol ber",
    "effective physical",
    "power current",
    "bin 0",
    "[per lane]",
)
_OF_MODULES = ("identifier", "laser ", "optical power", "module temperature", "module voltage")
_OF_GUESTS = ("kvm", "qemu", "amazon", "microsoft", "google", "vmware")
_OF_SYSTEM = ("nvrm version", "boot_image=", "architecture:", "hypervisor vendor", "fpu vme", "gnu/linux", "smbios")

_OF_OPENSM = ("opensm", "] 0x01 ->", "] 0x02 ->", "] 0x80 ->")
_FABRIC_SECTION = re.compile(r"fabric(?:>|[ \t]{0,200}+\n)")
_IP = r"ip(?: -\S+){0,5} "
_IN_IP_ADDR = ("> mtu ", ">  mtu ", " inet ", '"operstate"', re.compile(r"   (?:up|down|unknown)\s+[0-9a-f<]"))

TOOLS: tuple[Tool, ...] = (
    _of_links(
        "ethtool", "ethtool", ("statistics", "rx_", "tx_", "_rx", "_tx", "link_down_"), ethtool.read_saved_statistics
    ),
    _of_links("ethtool", "ethtool", ("fec encoding", "_blocks", '"ifname"'), ethtool.read_fec, ethtool.read_fec_json),
    _of_links("ethtool", "ethtool", ("settings for",), ethtool.read_settings),
    _of_links("ethtool", "ethtool", _OF_MODULES, modules.read_modules),
    _of_links("mlxlink", "mlxlink|mstlink", _OF_MLXLINK, mlxlink.read_text, mlxlink.read_json),
    _of_links("perfquery", "perfquery", (":..",), perfquery.read_counters),
    _of_links(
        "nvidia-smi nvlink",
        r"nvidia-smi(?: -\S+(?: [0-9]\S*)?){0,3} nvlink",
        (re.compile(r"link\s+[0-9]{1,3}[:,]"), "links are inactive"),
        nvlink.read_smi,
    ),
    _of_links("SONiC's show interfaces counters", r"portstat|show int\w* cou\w*", ("iface",), sonic.read_tables),
    _of_links("SONiC's show interfaces counters", r"show int\w* cou\w*", ("codeword",), sonic.read_histograms),
    _of_rdma(
        "ibstat", "ibstat|ibstatus", (_STATE, "ca '", 'ca "', "ca: '", "infiniband device"), rdma_state.read_ibstat
    ),
    _of_rdma("ibv_devinfo", "ibv_devinfo", ("hca_id",), rdma_state.read_devinfo),
    _of_rdma("rdma link", r"rdma(?: -\w+){0,4} link", ("physical_state",), rdma_state.read_links),
    _of_rdma("ibdev2netdev", "ibdev2netdev", (" ==> ",), rdma_state.read_netdevs),
    Tool(
        "ibv_devices",
        rf"{adapter_tools.LISTS_NAMES}|ibstat|ibv_devinfo|rdma link",
        ("node guid\n",),
        adapter_tools.read_names,
        reads_silence=True,
    ),
    Tool("ethtool", "ethtool", ("firmware-version:",), adapter_tools.read_drivers),
    Tool("mlxconfig", "mlxconfig|mstconfig", ("link_type_p1",), adapter_tools.read_link_types),
    Tool("mlxfwmanager", "mlxfwmanager|mstfwmanager", ("pci device name:",), adapter_tools.read_firmware),
    Tool("ofed_info", "ofed_info", ("mlnx_ofed_linux-", "ofed-internal-"), adapter_tools.read_ofed),
    Tool("lspci", "lspci", ("pci bridge", " controller", "lnksta:", "acsctl:", " 15b3:"), read_lspci),
    Tool("systemd-detect-virt", "systemd-detect-virt|virt-what", _OF_GUESTS, system.read_detect_virt),
    Tool("uname, lscpu, hostnamectl, dmidecode", "uname|lscpu|hostnamectl|dmidecode", _OF_SYSTEM, system.read_system),
    Tool(
        "lsmod",
        "lsmod",
        ("used by", "nvidia_uvm", "nvidia_peermem", "nv_peer_mem"),
        system.read_modules,
        reads_silence=True,
    ),
    Tool("modinfo", "modinfo", ("/nvidia.ko", "dual mit/gpl", "license:  "), system.read_modinfo),
    Tool("ulimit", r"(?:(?:srun|mpirun) [^|;&]{0,200})?ulimit", ("locked memory", "memlock"), system.read_memlock),
    Tool("sminfo", "sminfo", ("sminfo:",), diags.read_sminfo),
    Tool("saquery SMIR", "saquery", ("sminforecord",), diags.read_manager_records),
    Tool("smpquery portinfo", "smpquery", ("physlinkstate",), diags.read_port_info),
    Tool("smpquery pkeys", "smpquery", ("pkeys capacity",), diags.read_partitions),
    Tool("OpenSM's log", "opensm", _OF_OPENSM, lambda text, _: opensm_log.read_log([text]), opensm_log.read_log),
    Tool("nvidia-smi -q", "nvidia-smi", ("attached gpus", "<product_name>", _FABRIC_SECTION), smi.read_query),
    Tool("nvidia-smi --query-gpu", "nvidia-smi", ("fabric.state",), smi.read_csv),
    Tool("nvidia-smi -L", "nvidia-smi", ("(uuid: gpu-",), smi.read_listing),
    Tool("nvidia-smi topo -m", "nvidia-smi", ("cpu affinity",), smi.read_matrix),
    Tool("nvidia-imex-ctl", "nvidia-imex-ctl", ("domain state:", "nodes from"), services.read_imex),
    Tool(
        "systemctl status nvidia-fabricmanager, and its log",
        rf"systemctl [\w-]+ {services.UNIT}",
        ("fabricmanager", "fabric manager", "] [tid "),
        services.read_fabric_manager,
        services.read_fabric_manager_log,
    ),
    Tool("dmesg", kernel_log.COMMAND, kernel_log.MARKS, kernel_log.read_log, kernel_log.read_long_log),
    Tool("show_gids", "show_gids", ("fe80:0000", "0000:ffff:", "n_gids_found"), gids.read_show_gids),
    Tool("ibv_devinfo", "ibv_devinfo", (", roce v",), gids.read_devinfo),
    Tool("mlnx_qos", "mlnx_qos", ("priority trust state", "pfc configuration"), qos.read_mlnx_qos),
    Tool(
        "dcb",
        r"dcb(?: -\S+){0,4} (?:pfc|app)",
        ("prio-pfc", "dscp-prio", '"prio_pfc"', '"dscp_prio"'),
        qos.read_dcb,
        reads_silence=True,
    ),
    Tool("cma_roce_tos", "cma_roce_tos", (), qos.read_cma_roce_tos),
    Tool("ethtool", "ethtool", ("pause parameters", "fec parameters", '"ifname"'), link_modes.read_link_modes),
    Tool("lldpctl", "lldpctl|lldpcli", ("unknown tlvs", "unknown-tlv"), dcbx.read_lldpd),
    Tool("lldptool", "lldptool|niccli|bnxtqos", (), dcbx.read_lldptool),
    Tool("nccl.conf", r"cat \S*nccl\.conf", ("nccl_",), nccl.read_nccl_settings),
    Tool("ip addr", rf"{_IP}(?:a|addr|address|l|link)", _IN_IP_ADDR, routing.read_interfaces),
    Tool("ip route", rf"{_IP}(?:r|ro|route)", ("proto kernel", '"prefsrc"'), routing.read_routes),
    Tool("ip rule", rf"{_IP}(?:ru|rule)", ("from all lookup", '"priority"'), routing.read_rules),
    Tool("sysctl", r"sysctl \S*(?:arp_|rp_filter)\w*", ("arp_ignore", "rp_filter"), routing.read_sysctl),
    Tool(
        "SONiC's config_db.json",
        r"show run\w* all",
        ('"port_qos_map"', '"pfc_asym"', '"admin_status"'),
        sonic_settings.read_config_db,
    ),
    Tool("SONiC's show interfaces status", r"show int\w* st\w*", ("asym pfc",), sonic_settings.read_status),
    Tool("SONiC's show pfc priority", r"show pfc pri\w*", ("lossless priorities",), sonic_settings.read_priorities),
)
