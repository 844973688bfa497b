"""The values that like things have of each setting, with the wrong ones first, and then those that are split."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from collector.engine.analysis.odd_settings import SettingComparison, Standing, peer_groups
from collector.engine.detectors.misconfigured import Misconfigured
from collector.engine.diagnoser import Diagnoser
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools, Ints
from collector.model.device_settings import SETTINGS, Alike
from collector.model.document import Document
from collector.model.wording import plural, some_of
from collector.topology.names import natural_order

Agreement: TypeAlias = Literal["wrong", "split", "agreed", "not_judged"]
_ODD_FIRST: tuple[Agreement, ...] = ("wrong", "split", "agreed", "not_judged")
_MOST_VALUES, _MOST_NAMED_IN_WORDS = 8, 6


class _LikeThings(NamedTuple):
    """Each array has one entry a port, or a device."""

    setting: str
    among: str
    texts: list[str]  # by code
    codes: Ints
    devices: Ints
    standing: Ints
    is_wrong: Bools


class FleetSettings:
    """Made of copies, so that any thread may read it."""

    def __init__(self, scene: Scene, diagnoser: Diagnoser) -> None:
        detector = diagnoser.detectors[Misconfigured.name]
        assert isinstance(detector, Misconfigured)
        self._names = {index: node.name for index, node in scene.fabric.nodes.items()}
        compared, mistakes = detector.verdicts(scene)
        wrong: dict[str, list[int]] = {}
        for each in (each for mistake in mistakes for each in mistake if not detector.is_being_upgraded(scene, each)):
            wrong.setdefault(each.setting, []).append(each.place)
        self._groups = [like for name in compared for like in _like_things(scene, compared[name], wrong.get(name, []))]

    def to_json(self, most_named: int | None = None) -> list[Document]:
        rows = [self._row(like, most_named) for like in self._groups]
        return sorted(rows, key=lambda row: (_ODD_FIRST.index(row["state"]), row["setting"], row["among"]))

    def splits(self) -> list[Document]:
        return [self._row(like, None) for like in self._groups if _agreement(like) == "split"]

    def _row(self, like: _LikeThings, most_named: int | None) -> Document:
        codes, counts = np.unique(like.codes, return_counts=True)
        has_wrong = np.isin(codes, like.codes[like.is_wrong])
        shown = np.lexsort((-counts, ~has_wrong))[:_MOST_VALUES]
        spec = SETTINGS[like.setting]
        return {
            "setting": like.setting,
            "title": spec.title,
            "cause": spec.cause,
            "slows_jobs": spec.slows_jobs,
            "among": like.among,
            "state": _agreement(like),
            "values": [self._value(like, code, most_named) for code in codes[shown].tolist()],
            "more_values": len(codes) - len(shown),
        }

    def _value(self, like: _LikeThings, code: int, most_named: int | None) -> Document:
        has_it = like.codes == code
        wrong, devices = (set(like.devices[each].tolist()) for each in (has_it & like.is_wrong, has_it))
        named = sorted(devices, key=lambda index: (index not in wrong, natural_order(self._names[index])))
        return {
            "value": like.texts[code],
            "places": int(has_it.sum()),
            "wrong_places": int((has_it & like.is_wrong).sum()),
            "count": len(devices),
            "devices": [self._names[index] for index in named[:most_named]],
        }


def split_in_words(row: Document) -> str:
    parts = (
        f"{each['value']} on {plural(each['count'], 'device')}"
        f" ({some_of(each['devices'], _MOST_NAMED_IN_WORDS, each['count'])})"
        for each in row["values"]
    )
    return f"The {row['title']} differs among {row['among']}, and none is to blame: {'; '.join(parts)}."


def _agreement(like: _LikeThings) -> Agreement:
    if like.is_wrong.any():
        return "wrong"
    if np.isin(like.standing, (Standing.SPLIT, Standing.UNLIKE_OTHERS)).any():
        return "split"
    return "agreed" if (like.standing == Standing.RIGHT).any() else "not_judged"


def _like_things(scene: Scene, compared: SettingComparison, wrong_places: list[int]) -> Iterator[_LikeThings]:
    fabric, column = scene.fabric, scene.fabric.setting_column(compared.name)
    is_wrong = np.zeros(len(column.codes), bool)
    if column.is_of_ports:
        is_wrong[[place for place in wrong_places if place > NONE]] = True
        is_wrong |= np.isin(fabric.owner, [fabric.device_at(place) for place in wrong_places if place < NONE])
    else:
        is_wrong[list(map(fabric.device_at, wrong_places))] = True
    stated = np.flatnonzero(column.codes)
    groups, texts = peer_groups(scene, compared.name)[stated], list(column.texts)
    for group in np.unique(groups).tolist():
        at = stated[groups == group]
        among = "those compared with no other" if group == NONE else _described(scene, compared, int(at[0]))
        devices = fabric.owner[at] if column.is_of_ports else at
        yield _LikeThings(
            compared.name, among, texts, column.codes[at], devices, compared.standing[at].astype(int), is_wrong[at]
        )


def _described(scene: Scene, compared: SettingComparison, at: int) -> str:
    """What a group's members have in common, read from one of them."""
    fabric, place, alike = scene.fabric, compared.place(at), SETTINGS[compared.name].alike
    node = fabric.nodes[fabric.device_at(place)]
    gbps = scene.value("speed_gbps", place) if place > NONE else np.nan
    speed = f"{gbps:g}G" if gbps > 0 else ""
    if fabric.role[node.index] > HOST:
        return f"{speed} switch ports".strip()
    traits = [fabric.setting_text(place, name) for name in ("model", "board")] if Alike.BOARD in alike else []
    if Alike.ROLE in alike:
        traits += [speed, fabric.setting_text(place, "link_layer"), fabric.setting_text(place, "gpu_model")]
    if Alike.PLATFORM in alike and fabric.setting_text(place, "platform") == "virtual_machine":
        traits.append("virtual machines")
    shared = ", ".join(filter(None, [*traits, node.declaration.fabric if node.declaration else ""]))
    return ("like adapters" if place > NONE else "like hosts") + (f" ({shared})" if shared else "")
