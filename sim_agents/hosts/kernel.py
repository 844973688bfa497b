"""A host's kernel log. Its lines go through the agent's own rules, which decide what is an event."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from collector.model.log_events import BOOTED, MAX_EVENTS, LogEvent, plain_log_text
from collector.model.pcie import pcie_link
from collector.sources.logs.keeping import EventKeeper
from collector.sources.logs.rules import recognise
from sim_agents.hosts.state import Stated

_recognise = lru_cache(maxsize=1024)(recognise)  # like hosts write the same lines


def mlx5(address: str, text: str, function: str = "") -> str:
    return f"mlx5_core {address}: {function and f'{function}:(pid 0): '}{text}"


def xid(address: str, code: int, text: str) -> str:
    return f"NVRM: Xid (PCI:{address}): {code}, {text}"


def bus_error(driver: str, address: str, severity: str, layer: str) -> str:
    return f"{driver} {address}: PCIe Bus Error: severity={severity}, type={layer} Layer, (Receiver ID)"


def start_lines(settings: Stated, port: str) -> Iterator[str]:
    """What the driver writes as it starts an adapter. Healthy hosts write all of it at each boot."""
    address = settings[port, "pci_address"]
    link, best = (pcie_link(settings.get((port, name), "")) for name in ("pcie_link", "pcie_capability"))
    yield mlx5(address, f"firmware version: {settings[port, 'firmware']}")
    if not (link and best):
        yield mlx5(address, "0.000 Gb/s available PCIe bandwidth, limited by Unknown speed x255 link at 0000:00:02.0")
    else:
        has = f"{link.gbps:.3f} Gb/s available PCIe bandwidth"
        own, most = (f"{each.speed:.1f} GT/s PCIe x{each.width} link" for each in (link, best))
        limit = f"limited by {own} at {settings[port, 'pcie_link_at']} (capable of {best.gbps:.3f} Gb/s with {most})"
        yield mlx5(address, f"{has} ({own})" if link == best else f"{has}, {limit}")
    yield mlx5(address, "Detected insufficient power on the PCIe slot (27W).", "mlx5_pcie_event:301")
    yield mlx5(address, "Port module event: module 0, Cable unplugged")
    yield f"mlx5_core {address} {settings[port, 'netdev']}: Link down"
    yield f"mlx5_core {address} {settings[port, 'netdev']}: Link up"


class BootLog:
    """Of one boot."""

    def __init__(self, boot_id: str, ports: dict[str, str]) -> None:
        """`ports` names the adapters, by address."""
        self.boot_id, self._ports = boot_id, ports
        self._keeper, self._sequence = EventKeeper(MAX_EVENTS), 0
        self.events = self._keeper.events

    def write(self, lines: Iterable[str], time: float) -> None:
        for line in lines:
            self._sequence += 1
            found = _recognise(line)
            if found and found.kind not in ("", BOOTED) and self._keeper.is_news(found, time):
                identity, port = f"{self.boot_id[:8]}-{self._sequence}", self._ports.get(found.address, "")
                self._keeper.add(LogEvent(identity, time, found.kind, plain_log_text(line), port, found.address))
