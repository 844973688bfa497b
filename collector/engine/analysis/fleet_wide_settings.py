"""Which wrong settings are simply how a site has set up its hosts."""

from collections.abc import Mapping

import numpy as np

from collector.engine.analysis.fault import grouped
from collector.engine.analysis.fleet_wide import no_worse_than_most
from collector.engine.analysis.odd_settings import SettingComparison, Standing
from collector.engine.analysis.wrong_settings import Basis, WrongSetting
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools
from collector.model.device_settings import SETTINGS


def with_fleet_wide_marked(
    scene: Scene, wrong: list[WrongSetting], compared: Mapping[str, SettingComparison]
) -> list[WrongSetting]:
    """A place has one alert of a cause, so there a fault of its own goes before the fleet's."""
    marked: dict[int, WrongSetting] = {}
    opinions = (each for each in wrong if _is_opinion(each, compared))
    for same in grouped(opinions, lambda each: (each.setting, _is_at_host(scene, each.place))):
        hosts = [_host_of(scene, each.place) for each in same]
        is_shared = no_worse_than_most(scene, hosts, _could_tell(scene, same[0].setting), is_opinion=True)
        marked |= {
            id(each): each._replace(is_fleet_wide=True) for each, at in zip(same, hosts, strict=True) if is_shared[at]
        }
    own = {(each.place, SETTINGS[each.setting].cause) for each in wrong if id(each) not in marked}
    kept = (each for each in wrong if id(each) not in marked or (each.place, SETTINGS[each.setting].cause) not in own)
    return [marked.get(id(each), each) for each in kept]


def _is_opinion(wrong: WrongSetting, compared: Mapping[str, SettingComparison]) -> bool:
    """A check's verdict replaces that of the config."""
    of_row = compared.get(wrong.setting)
    is_unexpected = of_row is not None and of_row.standing[of_row.place(wrong.place)] == Standing.UNEXPECTED
    return wrong.basis in (Basis.ITSELF, Basis.FAR_END) and not is_unexpected


def _is_at_host(scene: Scene, place: int) -> bool:
    return bool(scene.fabric.role[scene.fabric.device_at(place)] <= HOST)


def _host_of(scene: Scene, place: int) -> int:
    """A switch's port counts for the device across its cable."""
    is_across = place > NONE and not _is_at_host(scene, place) and scene.peer(place) != NONE
    return scene.fabric.device_at(scene.peer(place) if is_across else place)


def _could_tell(scene: Scene, name: str) -> Bools:
    """By device: it, or a far end, states a setting of that cause."""
    fabric, spec = scene.fabric, SETTINGS[name]
    devices, ports = np.zeros(len(fabric.time), bool), np.zeros(len(fabric.owner), bool)
    for other, column in fabric.settings.items():
        if SETTINGS[other].cause == spec.cause or other == spec.follows:
            states = ports if column.is_of_ports else devices
            states |= column.codes > 0
    return np.asarray(devices | (scene.device_sum(fabric.with_peers(np.flatnonzero(ports))) > 0))
