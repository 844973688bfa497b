"""Families of the fleet's settings. No label names a device, so their size does not grow with the fleet."""

from collections.abc import Iterator

import numpy as np

from collector.answers.fleet_settings import MOST_VALUES, NOT_JUDGED, ODD_FIRST, judged_settings
from collector.api.metrics.text import family, labels
from collector.engine.analysis.unread_settings import lacking_by_setting
from collector.engine.diagnoser import Diagnoser
from collector.engine.fabric.remembered import remembered
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Ints
from collector.model.device_settings import SETTINGS


class SettingsSnapshot:
    """Counted in the engine's thread; rendered in another."""

    def __init__(self, scene: Scene, diagnoser: Diagnoser) -> None:
        counted = scene.reporting & ~scene.ignored_devices
        self._states: dict[str, int] = {}
        self._versions: dict[str, int] = {}
        for name, judged in judged_settings(scene, diagnoser).items():
            column = scene.fabric.setting_column(name)
            at = np.flatnonzero(column.codes)
            devices = scene.fabric.owner[at] if column.is_of_ports else at
            at, devices = at[counted[devices]], devices[counted[devices]]
            worst = np.full(len(counted), len(ODD_FIRST))
            for state in range(NOT_JUDGED, -1, -1):
                worst[devices[judged.agreement[at] == state]] = state
            counts = np.bincount(worst, minlength=len(ODD_FIRST)).tolist()
            self._states |= {labels(setting=name, state=each): counts[state] for state, each in enumerate(ODD_FIRST)}
            if SETTINGS[name].is_version:
                commonest = _commonest(column.codes[at], devices, len(counted))
                self._versions |= {labels(setting=name, value=column.texts[code]): count for code, count in commonest}
        for name, lacking in remembered(scene, lacking_by_setting).items():
            self._states[labels(setting=name, state="unread")] = int((lacking & counted).sum())

    def render(self) -> Iterator[str]:
        text = "Reporting devices by how the setting fares at its worst: wrong, split, agreed, not_judged or unread."
        yield from family("setting_devices", text, list(self._states), np.array(list(self._states.values()), float))
        text = f"Reporting devices that have a version of firmware or a driver; the {MOST_VALUES} commonest of each."
        counts = np.array(list(self._versions.values()), float)
        yield from family("setting_version_devices", text, list(self._versions), counts)


def _commonest(codes: Ints, devices: Ints, most_devices: int) -> list[tuple[int, int]]:
    """Codes, each with the number of devices that have it."""
    counts = np.bincount(np.unique(codes.astype(np.int64) * most_devices + devices) // most_devices)
    return [(int(code), int(counts[code])) for code in np.argsort(-counts, kind="stable")[:MOST_VALUES] if counts[code]]
