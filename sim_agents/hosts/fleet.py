"""The hardware and the settings of a healthy fleet, spelt as an agent states them."""

from typing import NamedTuple

import numpy as np

from collector.model.arrays import Bools, Ints
from collector.model.pcie import PcieLink
from sim_agents.hosts.state import Stated
from sim_agents.network import Network
from sim_agents.quirks import Quirks

MANAGER_LID, STANDBY_LID = "1", "2"
LINKS_PER_GPU = 18
STORAGE_GBPS = 100.0
_DEFAULT_PARTITION = "32766"
_DSCP_MAP = " ".join(f"{8 * priority}-{8 * priority + 7}:{priority}" for priority in range(8))
LINK_LOCAL_GIDS = "0:link-local/v1 1:link-local/v2"


class Generation(NamedTuple):
    model: str
    board: str
    firmware: str
    link: PcieLink
    gpu_model: str
    gpu_driver: str


_HOPPER = Generation("MT4129", "MT_0000000838", "28.43.2026", PcieLink(32, 16), "NVIDIA H100 80GB HBM3", "570.124.06")
_BLACKWELL = Generation("MT4131", "MT_0000001167", "40.44.1036", PcieLink(64, 16), "NVIDIA B200", "575.57.08")
_GRACE = _BLACKWELL._replace(gpu_model="NVIDIA GB300")
_STORAGE = _HOPPER._replace(model="MT4125", board="MT_0000000359", firmware="22.38.1002", link=PcieLink(16, 8))


class Fleet:
    """The last quarter of the hosts can be virtual machines, and the quarter before them of a newer generation."""

    def __init__(self, network: Network, priority: int, quirks: Quirks) -> None:
        self._network, self._priority, self._quirks = network, priority, quirks
        self.hosts: Ints = np.unique(network.device[network.is_nic])
        quarter = 4 * np.searchsorted(self.hosts, network.device) // len(self.hosts)
        self.in_racks = bool(network.nvlink.any())  # NVLink joins a rack, and not only a host
        self.is_guest: Bools = ~network.on_switch & (quarter == 3) & quirks.virtual_machines
        self._is_newer: Bools = (quarter == 2) & quirks.two_generations
        self.dscp = 8 * priority + 2

    def generation(self, port: int) -> Generation:
        return _GRACE if self.in_racks else _BLACKWELL if self._is_newer[port] else _HOPPER

    def nics(self, port: int) -> Ints:
        """Of the same host."""
        return self._network.beside(port, self._network.is_nic)

    def position(self, nic: int) -> int:
        return int(np.searchsorted(self.nics(nic), nic))

    def address(self, nic: int) -> str:
        return _address(self.position(nic))

    def bridge(self, nic: int) -> str:
        """The port of the PCIe switch that the adapter is plugged into."""
        return _address(self.position(nic), -1)

    def gpu_address(self, nic: int) -> str:
        """As NVIDIA's driver writes it, of the GPU beside that NIC."""
        return _address(self.position(nic), 3).removesuffix(".0")

    def every_gpu(self, port: int, value: object) -> str:
        return f"0-{len(self.nics(port)) - 1}: {value}"

    def storage_ports(self, port: int) -> list[str]:
        """One card. Its first port leads to a switch of another network, and its second has no cable."""
        count = len(self.nics(port))
        return [f"mlx5_{count}", f"mlx5_{count + 1}"] if count and self._quirks.storage_adapters else []

    def settings(self, device: int) -> Stated:
        network, first = self._network, self._network.rows[device].start
        if network.on_switch[first]:
            ports = network.beside(first, network.optical & (not network.fabric.infiniband))
            by_port = {network.ends[port].port: self._switch_port() for port in ports}
        else:
            nics = self.nics(first).tolist()
            by_port = {"": self._host(first)} | {network.ends[nic].port: self._nic(nic) for nic in nics}
            for function, name in enumerate(self.storage_ports(first)):
                by_port[name] = self._storage_port(first, function)
        return {(port, name): text for port, stated in by_port.items() for name, text in stated.items()}

    def _lossless(self) -> dict[str, str]:
        return {"pfc": str(self._priority), "trust": "dscp", "dscp_map": _DSCP_MAP, "fec_mode": "rs"}

    def _switch_port(self) -> dict[str, str]:
        return self._lossless() | {"mtu": "9100", "ecn_dscps": f"{8 * self._priority}-{8 * self._priority + 7}"}

    def _host(self, port: int) -> dict[str, str]:
        generation, network = self.generation(port), self._network
        stated = {
            "gpu_model": generation.gpu_model,
            "gpus": str(len(self.nics(port))),
            "gpu_driver": generation.gpu_driver,
            "gpu_driver_kind": "open",
            "has_gpu": "yes",
            "kernel": "6.8.0-52-generic",
            "memlock": "unlimited",
            "peermem": "loaded" if generation is _HOPPER else "absent",  # dma-buf takes its place
            "nvlinks_up": self.every_gpu(port, LINKS_PER_GPU),
            "nvlink_registration": self.every_gpu(port, "registered"),
        }
        if self.is_guest[port]:
            stated |= {"platform": "virtual_machine", "acs": "redirecting", "iommu": "translated"}
        else:
            stated |= {"platform": "bare_metal", "hosts_guests": "no", "acs": "direct", "iommu": "passthrough"}
        if not network.fabric.infiniband:
            stated |= {"nccl_config": "read", "nccl_traffic_class": str(4 * self.dscp + 2)}
        if not self.in_racks:
            return stated | {"has_nvswitch": "yes", "fabric_manager": "running"}
        rack = int(str(network.devices[network.device[port]].rack).removeprefix("rack"))
        return stated | {
            "architecture": "aarch64",
            "fabric_manager": "not needed",  # it runs on the switch trays
            "nvlink_health": self.every_gpu(port, "healthy"),
            "nvlink_cluster": self.every_gpu(port, f"5eed0000-0000-4000-8000-{rack:012x}"),
            "nvlink_clique": self.every_gpu(port, _DEFAULT_PARTITION if rack == 1 else rack),
        }

    def _nic(self, nic: int) -> dict[str, str]:
        stated = self._adapter(nic, self.generation(nic), self.position(nic))
        if self._network.fabric.infiniband:
            subnet = {"sm_lid": MANAGER_LID, "sm_state": "master", "sm_guid": "0x100001", "pkey_membership": "full"}
            return stated | subnet | {"link_layer": "infiniband", "active_mtu": "4096"}
        first = 4 if self.is_guest[nic] else 2
        return (stated | self._lossless()) | {
            "link_layer": "ethernet",
            "mtu": "4200" if self.is_guest[nic] else "9000",
            "active_mtu": "4096",
            "gids": f"{LINK_LOCAL_GIDS} {first}:ipv4/v1 {first + 1}:ipv4/v2",
            "gid_address": "ipv4",
            "ecn": "0-7:1",
            "global_pause": "off",
        }

    def _storage_port(self, port: int, function: int) -> dict[str, str]:
        lossy = {"link_layer": "ethernet", "mtu": "1500", "active_mtu": "1024", "pfc": "off", "trust": "pcp"}
        addressed = {"gids": LINK_LOCAL_GIDS + " 2:ipv4/v1 3:ipv4/v2" * (not function), "global_pause": "on"}
        return self._adapter(port, _STORAGE, len(self.nics(port)), function) | lossy | addressed

    def _adapter(self, port: int, generation: Generation, position: int, function: int = 0) -> dict[str, str]:
        stated = {
            "netdev": f"eth{position + function}",
            "pci_address": _address(position, function=function),
            "model": generation.model,
            "board": generation.board,
            "firmware": generation.firmware,
            "driver": "25.01-0.6.0" if self._is_newer[port] else "24.10-1.1.4",
        }
        if self.is_guest[port]:
            return stated | {"virtual_function": "yes"}  # a guest cannot see its link
        link = str(generation.link)
        return stated | {
            "pcie_link": link,
            "pcie_link_best": link,
            "pcie_capability": link,
            "pcie_link_at": _address(position, -1),
            "pcie_bridges": " ".join(_address(position, -up) for up in (1, 2, 3)),
        }


def _address(position: int, buses_on: int = 0, function: int = 0) -> str:
    """Each NIC shares a PCIe switch with a GPU."""
    return f"0000:{0x18 + 0x1A * position + buses_on:02x}:00.{function}"
