"""A host's PCI functions as an exporter lists them, turned into the settings of its adapters' paths."""

from collections.abc import Mapping

from collector.model.pcie import PcieLink, pcie_link
from collector.sources.common.pci_tree import DEEPEST, PciFunction, PciKind, PciTree
from collector.sources.common.port_names import pci_spelling

# What a mapping can say of a function, whose address it gives as the port. Speeds are in GT/s.
PCI_FIELDS = frozenset(f"pci_{each}" for each in ("class", "parent", "speed", "width", "max_speed", "max_width"))
_NETWORK, _GPUS = "0x02", ("0x0302", "0x0380", "0x1200")
_LEAST_FABRIC_GBPS = 100  # a card that can take less serves management


class PciFunctions:
    def __init__(self) -> None:
        self._fields: dict[str, dict[str, str]] = {}  # by address
        self._nameless: set[str] = set()  # once a port, always one, so that its alert can end

    def state(self, address: str, name: str, text: str) -> None:
        if address:
            self._fields.setdefault(address, {})[name] = text

    def settings(self, addresses: Mapping[str, str]) -> dict[tuple[str, str], str]:
        """`addresses` are by port. Where there are none, an adapter that is short of its best goes by its address."""
        built: dict[str, PciFunction] = {}
        if not addresses:
            cards = (self._function(each, PciKind.ADAPTER, built) for each in self._of_class(_NETWORK))
            self._nameless |= {each.address for each in cards if each.address.endswith(".0") and _is_held_back(each)}
        ports = {each: each for each in sorted(self._nameless - set(addresses.values()))} | dict(addresses)
        adapters = [(port, self._function(at, PciKind.ADAPTER, built)) for port, at in ports.items() if at]
        gpus = [self._function(each, PciKind.GPU, built) for each in self._of_class(*_GPUS)]
        return PciTree(adapters, gpus).describe().settings

    def _of_class(self, *starts: str) -> list[str]:
        return [at for at, fields in self._fields.items() if fields.get("pci_class", "").startswith(starts)]

    def _function(self, address: str, kind: PciKind, built: dict[str, PciFunction], depth: int = 0) -> PciFunction:
        if address not in built:
            fields = self._fields.get(address, {})
            function = built[address] = PciFunction(address, kind, None, _link(fields, ""), _link(fields, "max_"))
            if (above := pci_spelling(fields.get("pci_parent", ""))) and depth < DEEPEST:
                function.parent = self._function(above, PciKind.BRIDGE, built, depth + 1)
            function.faces_down = kind is PciKind.BRIDGE and not (function.parent and function.parent.faces_down)
        return built[address]


def _link(fields: Mapping[str, str], which: str) -> PcieLink | None:
    return pcie_link(f"{fields.get(f'pci_{which}speed')} GT/s x{fields.get(f'pci_{which}width')}")


def _is_held_back(card: PciFunction) -> bool:
    if not (card.link and card.capability and card.capability.gbps >= _LEAST_FABRIC_GBPS):
        return False
    paths = PciTree([(card.address, card)]).describe().settings
    return (pcie_link(paths.get((card.address, "pcie_link"), "")) or card.link).gbps < card.capability.gbps
