"""This host's settings, from sysfs, and the events of its kernel's log."""

import time
from collections.abc import Callable
from contextlib import suppress

from collector.model.device_settings import SETTINGS, SettingScope, checked_setting
from collector.model.errors import InputError
from collector.model.facts import DeviceFacts
from collector.parsing.names import cleaned_label
from collector.sources.hosts.sysfs import Nic, pci_address, read_text
from collector.sources.logs.kmsg import KernelLog

# An empty text is "not known".
_READERS: dict[str, Callable[[Nic], str]] = {
    "mtu": lambda nic: read_text(nic.netdev / "mtu") if nic.netdev else "",
    "netdev": lambda nic: nic.netdev.name if nic.netdev else "",
}


class HostFacts:
    def __init__(self, kernel_log: KernelLog) -> None:
        self._kernel_log = kernel_log
        self._ports: dict[str, str] = {}  # by address; an adapter's last lines may come after it has vanished
        self._facts = DeviceFacts()

    def read(self, nics: list[Nic]) -> DeviceFacts:
        settings = {}
        for nic in reversed(nics):  # of the ports of one function, the first gets its events
            port = cleaned_label(nic.name)
            if address := pci_address(nic):
                self._ports[address] = port
            for name, read in _READERS.items():
                place = port if SETTINGS[name].scope is SettingScope.PORT else ""
                with suppress(InputError):
                    settings[place, name] = checked_setting(name, read(nic))
        if (facts := DeviceFacts(settings, self._kernel_log.read(self._ports, time.time()))) != self._facts:
            self._facts = facts
        return self._facts
