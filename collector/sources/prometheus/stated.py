"""The settings that exporters state, as each device's facts."""

from contextlib import suppress

from collector.model.device_settings import SETTINGS, SettingScope, checked_setting
from collector.model.errors import InputError
from collector.model.facts import DeviceFacts
from collector.model.samples import Endpoint
from collector.sources.common.assembler import Assembler
from collector.sources.common.port_names import pci_spelling
from collector.sources.prometheus.pci import PCI_FIELDS, PciFunctions

_LEFT_OUT = "ports_left_out"


class StatedSettings:
    def __init__(self, assembler: Assembler) -> None:
        self._assembler = assembler
        self._stated: dict[str, dict[tuple[str, str], tuple[int, str]]] = {}  # by device, port and name, with a rank
        self._pci: dict[str, PciFunctions] = {}
        self._facts: dict[str, DeviceFacts] = {}
        self._changed: set[str] = set()

    def state(self, place: Endpoint, name: str, text: str, rank: int = 0) -> None:
        """Of two exporters, which may spell one value differently, the lower rank counts. No text takes it back."""
        if name in PCI_FIELDS:
            self._pci.setdefault(place.device, PciFunctions()).state(pci_spelling(place.port), name, text)
        else:
            stated = self._stated.setdefault(place.device, {})
            key = (place.port if SETTINGS[name].scope is SettingScope.PORT else "", name)
            if (known := stated.get(key, (rank, "")))[0] < rank or known == (rank, text):
                return
            stated[key] = rank, text
        self._changed.add(place.device)

    def leave_out(self, place: Endpoint) -> None:
        """The host has lost no adapter with this port."""
        if not self.is_left_out(place):
            host = place._replace(port="")
            self.state(
                host, _LEFT_OUT, f"{self.text(host, _LEFT_OUT)} {place.port}".strip()[-SETTINGS[_LEFT_OUT].longest :]
            )

    def is_left_out(self, place: Endpoint) -> bool:
        return place.port in self.text(place._replace(port=""), _LEFT_OUT).split()

    def text(self, place: Endpoint, name: str) -> str:
        return self._stated.get(place.device, {}).get((place.port, name), (0, ""))[1]

    def facts(self, device: str) -> DeviceFacts | None:
        """The same object until something changes."""
        return self._facts.get(device)

    def settle(self) -> None:
        """Call it before the assembler reports, since an adapter that only its PCI function shows becomes a port."""
        for device in self._changed:
            texts = {key: text for key, (_, text) in self._stated.get(device, {}).items()}
            if functions := self._pci.get(device):
                addresses = {port: pci_spelling(text) for (port, name), text in texts.items() if name == "pci_address"}
                texts |= (paths := functions.settings(addresses))
                for port in {port for port, _ in paths if port}:
                    self._assembler.describe_port(device, port)
            settings = {}
            for (port, name), text in texts.items():
                with suppress(InputError):
                    settings[port, name] = checked_setting(name, text)
            if (facts := DeviceFacts(settings)) != self._facts.get(device, DeviceFacts()):
                self._facts[device] = facts
        self._changed.clear()
