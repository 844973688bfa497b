"""The settings that a device should have stated and has not, for `coverage`."""

from collections.abc import Iterator

import numpy as np

from collector.engine.analysis.odd_settings import applies
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import ROLE_CODES
from collector.model.arrays import Bools
from collector.model.catalogue import Role
from collector.model.device_settings import SETTINGS, Alike, SettingSpec


def unread_settings(scene: Scene) -> list[tuple[str, Bools]]:
    """What is lacking, in words, and by device who lacks it. Settings that the same devices lack are named together."""
    alike: dict[tuple[str, bytes], tuple[list[str], Bools]] = {}
    for spec, devices in _lacking(scene):
        alike.setdefault((spec.privilege, devices.tobytes()), ([], devices))[0].append(spec.title)
    return [
        (f"a reading of {', '.join(titles)}" + (f", which needs {privilege}" if privilege else ""), devices)
        for (privilege, _), (titles, devices) in alike.items()
    ]


def by_device(scene: Scene, name: str, places: Bools) -> Bools:
    """Whether one of a device's places is marked, in an array that is laid out as the setting's column."""
    if not scene.fabric.setting_column(name).is_of_ports:
        return places
    return np.asarray(scene.device_sum(np.flatnonzero(places & (scene.fabric.owner >= 0))) > 0)


def _lacking(scene: Scene) -> Iterator[tuple[SettingSpec, Bools]]:
    fabric = scene.fabric
    is_switch = (fabric.role > HOST) & (fabric.role != ROLE_CODES[Role.NVSWITCH])
    for name, spec in SETTINGS.items():
        if not spec.cause or spec.is_optional:
            continue
        is_on_switches = bool(spec.switch_remedy) or Alike.SWITCH in spec.alike
        has_it = ((fabric.role == HOST) & (bool(spec.remedy) or not is_on_switches)) | (is_switch & is_on_switches)
        where, is_stated = applies(scene, name), fabric.setting_column(name).codes > 0
        if spec.follows:
            is_stated |= fabric.setting_column(spec.follows).codes > 0
        if (devices := has_it & by_device(scene, name, where) & ~by_device(scene, name, is_stated)).any():
            yield spec, devices
