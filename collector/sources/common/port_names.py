"""One port from its several names, and one device's facts from what several readers said under those names."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from collector.model.device_settings import SETTINGS, checked_setting
from collector.model.errors import InputError
from collector.model.facts import DeviceFacts
from collector.model.log_events import LogEvent
from collector.parsing.names import cleaned_label
from collector.sources.common.host_reading import HostReading
from collector.topology.adapters import is_rdma_name

_ADDRESS = re.compile(r"(?i)(?:0{0,4}([0-9a-f]{4,5}):)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])")


def pci_spelling(name: str) -> str:
    """0000:4f:00.0 for each way in which tools write it. Empty if the name is no PCI address."""
    found = _ADDRESS.fullmatch(name) if ":" in name else None
    return f"{found[1] or '0000'}:{found[2]}".lower() if found else ""


class HostPortNames:
    """A port takes its RDMA name, else its netdev's, else its PCI address. `adapters` are known to be RDMA ports."""

    def __init__(self, same_ports: Iterable[Sequence[str]], adapters: Collection[str] = ()) -> None:
        self._adapters = set(adapters)
        self._groups: dict[str, list[str]] = {}  # by each name but an address, all of them, the port's own first
        holders: dict[str, dict[str, None]] = {}
        for names in same_ports:
            words = [cleaned_label(name) for name in names if name and not pci_spelling(name)]
            self._join(words)
            for address in filter(None, map(pci_spelling, names)):
                holders.setdefault(address, {}).update(dict.fromkeys(words[:1]))
        for names_there in holders.values():
            ports = {self._groups[name][0] for name in names_there}
            # One PCI function may have several ports, and then its address does not say which netdev is whose.
            if sorted(map(self._is_rdma, ports)) == [False, True]:
                self._join(list(ports))
        self._at_address = {
            address: sorted(dict.fromkeys(self._groups[name][0] for name in names), key=self._is_rdma, reverse=True)
            for address, names in holders.items()
        }

    def ports_of(self, name: str) -> list[str]:
        """Several for the address of a PCI function that has several ports."""
        if name in self._groups:
            return self._groups[name][:1]
        if address := pci_spelling(name):
            return self._at_address.get(address) or [address]
        name = cleaned_label(name)
        return self._groups.get(name, [name])[:1]

    def aliases(self) -> dict[str, tuple[str, ...]]:
        """By port, for those that were named together with anything."""
        aliases = {names[0]: tuple(names[1:]) for names in self._groups.values()}
        for address, ports in self._at_address.items():
            aliases |= {port: (*aliases[port], address) for port in ports[:1]}
        return aliases

    def implied_settings(self) -> dict[tuple[str, str], str]:
        """What the names themselves say."""
        groups = (names for names in self._groups.values() if self._is_rdma(names[0]))
        netdevs = {(port, "netdev"): others[0] for port, *others in groups if others}
        return netdevs | {(port, "pci_address"): at for at, ports in self._at_address.items() for port in ports}

    def _is_rdma(self, name: str) -> bool:
        return name in self._adapters or is_rdma_name(name)

    def _join(self, names: list[str]) -> None:
        joined = list(dict.fromkeys(each for name in names for each in self._groups.get(name, [name])))
        if sum(map(self._is_rdma, joined)) > 1 and any(name in self._groups for name in names):
            # The ports of a bond share its netdev, and stay apart.
            self._groups = {name: [name] for name in names} | self._groups
        else:
            self._groups |= dict.fromkeys(joined, sorted(joined, key=self._is_rdma, reverse=True))


def facts_of(readings: Sequence[HostReading], names: HostPortNames) -> DeviceFacts:
    """Where two readings give one setting, the later counts. What the catalogue refuses is not known."""
    stated = names.implied_settings()
    for reading in readings:
        for (port, name), text in reading.settings.items():
            for each in (names.ports_of(port) if port else [""]) if text else ():
                if (earlier := stated.get((each, name), text)) != text and name in SETTINGS and SETTINGS[name].former:
                    stated[each, SETTINGS[name].former] = earlier
                stated[each, name] = text
    settings = {}
    for (port, name), text in stated.items():
        if name in SETTINGS:
            with suppress(InputError):
                settings[port, name] = checked_setting(name, text)
    logs = [reading.events for reading in readings if reading.events is not None]
    ports = {port for port, _ in settings} | names.aliases().keys()
    events = sorted((_placed(event, names, ports) for log in logs for event in log), key=lambda event: event.time)
    return DeviceFacts(settings, tuple(events) if logs else None)


def _placed(event: LogEvent, names: HostPortNames, ports: Collection[str]) -> LogEvent:
    port = names.ports_of(event.port or event.address)[0]
    return event._replace(port=port) if event.port or port in ports else event
