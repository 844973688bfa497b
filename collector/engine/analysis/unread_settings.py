"""The settings that a device should have stated and has not, for `coverage`."""

import numpy as np

from collector.engine.analysis.odd_settings import applies
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.remembered import remembered
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import ROLE_CODES
from collector.model.arrays import Bools
from collector.model.catalogue import Role
from collector.model.device_settings import SETTINGS, Alike
from collector.model.gap_remedies import SWITCH_SETTINGS, GapRemedy


def unread_settings(scene: Scene) -> list[tuple[str, Bools, GapRemedy]]:
    """What is lacking, in words; by device, who lacks it; and what would supply it.

    Settings that the same devices lack for one reason are named together.
    """
    alike: dict[tuple[GapRemedy, bytes], tuple[list[str], Bools]] = {}
    for name, lacking in remembered(scene, lacking_by_setting).items():
        spec = SETTINGS[name]
        for is_on_hosts in (True, False):
            remedy = spec.read_with if is_on_hosts else SWITCH_SETTINGS
            if (devices := lacking & ((scene.fabric.role == HOST) == is_on_hosts)).any():
                key = remedy if scene.is_snapshot else remedy.worded(for_saved_output=False), devices.tobytes()
                alike.setdefault(key, ([], devices))[0].append(spec.title.removeprefix("a "))
    return [(_in_words(titles, remedy), devices, remedy) for (remedy, _), (titles, devices) in alike.items()]


def _in_words(titles: list[str], remedy: GapRemedy) -> str:
    return f"a reading of {', '.join(titles)}" + (f", which needs {remedy.privilege}" if remedy.privilege else "")


def by_device(scene: Scene, name: str, places: Bools) -> Bools:
    """Whether one of a device's places is marked, in an array that is laid out as the setting's column."""
    if not scene.fabric.setting_column(name).is_of_ports:
        return places
    return np.asarray(scene.device_sum(np.flatnonzero(places & (scene.fabric.owner >= 0))) > 0)


def lacking_by_setting(scene: Scene) -> dict[str, Bools]:
    """By device, for the settings that some device lacks. Ask through `remembered`."""
    fabric, lacking = scene.fabric, {}
    is_switch = (fabric.role > HOST) & (fabric.role != ROLE_CODES[Role.NVSWITCH])
    for name, spec in SETTINGS.items():
        if not spec.cause or spec.is_optional:
            continue
        is_on_switches = bool(spec.switch_remedy) or Alike.SWITCH in spec.alike
        has_it = ((fabric.role == HOST) & (spec.alike != Alike.SWITCH)) | (is_switch & is_on_switches)
        devices = has_it & by_device(scene, name, applies(scene, name))
        for stated in fabric.settings.keys() & {name, spec.follows, *spec.told_by, *spec.alternatives}:
            devices &= ~by_device(scene, stated, fabric.settings[stated].codes > 0)
        if devices.any():
            lacking[name] = devices
    return lacking
