"""What a comparison or a check finds wrong with one setting of one port or device."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from collector.engine.analysis.grounds import Grounds
from collector.engine.analysis.odd_settings import SettingComparison, Standing
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene


class Basis(StrEnum):
    """What a verdict rests on. While that is unknown, its alert does not resolve."""

    ITSELF = "itself"
    LIKE_THINGS = "like_things"
    FAR_END = "far_end"
    CONFIG = "config"


class SettingGrounds(Grounds):
    setting: str = ""
    basis: str = Basis.ITSELF


class WrongSetting(NamedTuple):
    """It reads "gpu2 mlx5_1 has TITLE `found`, while `reason`." The setting's row gives the cause and the remedy."""

    place: int  # a port's row, or `device_place` of a device
    setting: str
    found: str
    expected: str
    reason: str  # as in "like hosts have 9000"
    remedy: str = ""  # in place of the row's, and written as that is
    basis: Basis = Basis.ITSELF
    evidence: Mapping[str, Any] = {}
    is_fleet_wide: bool = False


# For what no single row can say. It gets the rows' own verdicts, and runs only when a setting or a link has changed.
SettingCheck = Callable[[Scene, Mapping[str, SettingComparison]], Iterable[WrongSetting]]


def wrong_ones(scene: Scene, compared: SettingComparison) -> Iterator[WrongSetting]:
    fabric = scene.fabric
    for at, expected in compared.expected.items():
        place = compared.place(at)
        match Standing(compared.standing[at]):
            case Standing.UNLIKE_OTHERS:
                is_host = fabric.role[fabric.device_at(place)] == HOST
                basis, others = Basis.LIKE_THINGS, "like hosts have" if is_host else "the ports beside it have"
            case Standing.UNLIKE_FAR_END:
                basis, others = Basis.FAR_END, f"its far end, {scene.name(scene.peer(place))}, has"
            case Standing.WRONG_IN_ITSELF:
                basis, others = Basis.ITSELF, "it should have"
            case Standing.UNEXPECTED:
                basis, others = Basis.CONFIG, "the config expects"
            case _:
                continue
        found = fabric.setting_text(place, compared.name)
        yield WrongSetting(place, compared.name, found, expected, f"{others} {expected}", basis=basis)
