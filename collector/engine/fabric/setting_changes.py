"""The latest changes of each device's settings, which an alert that follows one mentions."""

from collections import deque
from typing import NamedTuple

from collector.model.device_settings import SETTINGS
from collector.model.facts import SettingValues
from collector.topology.names import natural_order

_KEPT_OF_A_DEVICE = 16
_MOST_VERSIONS, _MOST_UNREAD = 256, 4096


class SettingChange(NamedTuple):
    time: float  # of the first sample with the new value
    name: str
    before: str
    after: str
    ports: tuple[str, ...]  # "" for the whole device


class SettingChanges:
    def __init__(self) -> None:
        self.by_device: dict[int, deque[SettingChange]] = {}  # oldest first
        self.upgraded_at: dict[tuple[str, str], float] = {}  # by setting and version: when a device last rose to it
        self._unread: dict[int, dict[tuple[str, str], str]] = {}  # last known values, as across a reboot

    def note(self, device: int, before: SettingValues, now: SettingValues, time: float) -> None:
        """Only the settings that are judged count. The others describe a device, or its passing state."""
        known = self._unread.pop(device, {}) | {key: text for key, text in before.items() if SETTINGS[key[1]].cause}
        ports: dict[tuple[str, str, str], list[str]] = {}
        for (port, name), text in now.items() if known else ():
            if (earlier := known.pop((port, name), text)) != text:
                ports.setdefault((name, earlier, text), []).append(port)
        if known:
            self._unread[device] = dict(list(known.items())[-_MOST_UNREAD:])
        for (name, earlier, text), changed in ports.items():
            change = SettingChange(time, name, earlier, text, tuple(changed))
            self.by_device.setdefault(device, deque(maxlen=_KEPT_OF_A_DEVICE)).append(change)
            if SETTINGS[name].is_version and natural_order(text) > natural_order(earlier):
                self.upgraded_at.pop((name, text), None)
                self.upgraded_at = dict([*self.upgraded_at.items(), ((name, text), time)][-_MOST_VERSIONS:])

    def forget(self, device: int) -> None:
        self.by_device.pop(device, None)
        self._unread.pop(device, None)
