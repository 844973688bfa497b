"""The values that like things have of each setting, with the wrong ones first, and then those that are split."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from collector.engine.analysis.odd_settings import SettingComparison, Standing, peer_groups
from collector.engine.analysis.setting_accounts import remedy_for
from collector.engine.analysis.unread_settings import lacking_by_setting
from collector.engine.analysis.wrong_settings import WrongSetting
from collector.engine.detectors.misconfigured import Misconfigured
from collector.engine.diagnoser import Diagnoser
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST, ROLES
from collector.engine.fabric.remembered import remembered
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools, Ints
from collector.model.device_settings import SETTINGS, Alike
from collector.model.document import Document
from collector.model.wording import plural, some_of
from collector.topology.device_lists import DeviceLister

Agreement: TypeAlias = Literal["wrong", "split", "agreed", "not_judged"]
ODD_FIRST: tuple[Agreement, ...] = ("wrong", "split", "agreed", "not_judged")
WRONG, SPLIT, AGREED, NOT_JUDGED = range(len(ODD_FIRST))
MOST_VALUES, _MOST_NAMED_IN_WORDS = 8, 6
# A value unlike the others that is not held to be wrong, as during an upgrade, is one side of a split.
_AGREEMENT_OF = np.full(len(Standing), NOT_JUDGED, np.int8)
_AGREEMENT_OF[[Standing.SPLIT, Standing.UNLIKE_OTHERS]], _AGREEMENT_OF[Standing.RIGHT] = SPLIT, AGREED


class JudgedSetting(NamedTuple):
    """Laid out as the setting's column."""

    compared: SettingComparison
    agreement: Ints  # positions in ODD_FIRST
    wrong: Mapping[int, WrongSetting]


class _LikeThings(NamedTuple):
    """Each array has one entry a port, or a device."""

    setting: str
    group: int
    among: str
    state: Agreement
    texts: list[str]  # by code
    codes: Ints
    devices: Ints
    is_wrong: Bools
    mends: Mapping[int, Document]  # by the code of a wrong value


def judged_settings(scene: Scene, diagnoser: Diagnoser) -> dict[str, JudgedSetting]:
    detector, fabric = diagnoser.detectors[Misconfigured.name], scene.fabric
    assert isinstance(detector, Misconfigured)
    compared, mistakes = detector.verdicts(scene)
    wrong: dict[str, dict[int, WrongSetting]] = {name: {} for name in SETTINGS}
    for each in (each for mistake in mistakes for each in mistake if not detector.is_being_upgraded(scene, each)):
        device = fabric.device_at(each.place)
        ports = [each.place] if each.place > NONE else fabric.nodes[device].declared_rows.tolist()
        positions = ports if fabric.setting_column(each.setting).is_of_ports else [device]
        wrong[each.setting] |= dict.fromkeys(positions, each)
    judged = {name: JudgedSetting(each, _AGREEMENT_OF[each.standing], wrong[name]) for name, each in compared.items()}
    for setting in judged.values():
        setting.agreement[list(setting.wrong)] = WRONG
    return judged


def mend(scene: Scene, wrong: WrongSetting, alert_ids: Mapping[tuple[str, str], str]) -> Document:
    """Why it is wrong, the command for it, and its alert if that is firing."""
    device = scene.fabric.nodes[scene.fabric.device_at(wrong.place)].name
    return {
        "reason": wrong.reason,
        "action": f"On {device}, {remedy_for(scene, wrong)}.",
        "alert_id": alert_ids.get((SETTINGS[wrong.setting].cause, device)),
    }


def setting_alerts(diagnoser: Diagnoser) -> dict[tuple[str, str], str]:
    """The ids of those that fire, by cause and device."""
    firing = (alert for alert in diagnoser.alerts.firing if alert.kind == Misconfigured.name)
    return {(alert.cause or "", place.device): alert.id for alert in firing for place in alert.faulty if place.ongoing}


class FleetSettings:
    """Made of copies, so that any thread may read it. With `only`, it has that one setting."""

    def __init__(self, scene: Scene, diagnoser: Diagnoser, only: str | None = None) -> None:
        self._lister = DeviceLister({index: node.name for index, node in scene.fabric.nodes.items()})
        judged = [each for name, each in judged_settings(scene, diagnoser).items() if only in (None, name)]
        alert_ids = setting_alerts(diagnoser)
        self._groups = [like for each in judged for like in _like_things(scene, each, alert_ids)]
        self._unread = {name: int(devices.sum()) for name, devices in remembered(scene, lacking_by_setting).items()}

    def to_json(self, most_named: int | None = None, most_values: int = MOST_VALUES) -> list[Document]:
        rows = [self._row(like, most_named, most_values) for like in self._groups]
        return sorted(rows, key=lambda row: (ODD_FIRST.index(row["state"]), row["setting"], row["among"]))

    def splits(self) -> list[Document]:
        return [self._row(like, None, MOST_VALUES) for like in self._groups if like.state == "split"]

    def _row(self, like: _LikeThings, most_named: int | None, most_values: int) -> Document:
        by_code = np.argsort(like.codes, kind="stable")
        codes, starts, counts = np.unique(like.codes[by_code], return_index=True, return_counts=True)
        shown = np.lexsort((-counts, ~np.isin(codes, list(like.mends))))[:most_values]
        spec = SETTINGS[like.setting]
        return {
            "setting": like.setting,
            "title": spec.title,
            "cause": spec.cause,
            "slows_jobs": spec.slows_jobs,
            "group": like.group,
            "among": like.among,
            "state": like.state,
            "values": [self._value(like, by_code[starts[at] : starts[at] + counts[at]], most_named) for at in shown],
            "more_values": len(codes) - len(shown),
            "unread": self._unread.get(like.setting, 0),
        }

    def _value(self, like: _LikeThings, having_it: Ints, most_named: int | None) -> Document:
        code, wrong = int(like.codes[having_it[0]]), having_it[like.is_wrong[having_it]]
        return {
            "value": like.texts[code],
            "places": len(having_it),
            "wrong_places": len(wrong),
            **self._lister.listed(np.unique(like.devices[having_it]), most_named, first=like.devices[wrong]),
            **like.mends.get(code, {}),
        }


def split_in_words(row: Document) -> str:
    parts = (
        f"{each['value']} on {plural(each['count'], 'device')}"
        f" ({some_of(each['devices'], _MOST_NAMED_IN_WORDS, each['count'])})"
        for each in row["values"]
    )
    return f"The {row['title']} differs among {row['among']}, and none is to blame: {'; '.join(parts)}."


def _peer_groups(scene: Scene) -> dict[str, Ints]:
    """Many settings are compared among the same things."""
    judged = {name: (spec.scope, spec.alike) for name, spec in SETTINGS.items() if spec.cause}
    one_of_each = {alike: name for name, alike in judged.items()}
    groups = {alike: peer_groups(scene, name) for alike, name in one_of_each.items()}
    return {name: groups[alike] for name, alike in judged.items()}


def _like_things(
    scene: Scene, judged: JudgedSetting, alert_ids: Mapping[tuple[str, str], str]
) -> Iterator[_LikeThings]:
    fabric, name = scene.fabric, judged.compared.name
    column = fabric.setting_column(name)
    stated = np.flatnonzero(column.codes)
    groups, texts = remembered(scene, _peer_groups)[name][stated], list(column.texts)
    for group in np.unique(groups).tolist():
        at = stated[groups == group]
        among = (
            "devices that are each judged alone" if group == NONE else _described(scene, judged.compared, int(at[0]))
        )
        agreement, codes = judged.agreement[at], column.codes[at]
        is_wrong = agreement == WRONG
        wrong_codes, firsts = np.unique(codes[is_wrong], return_index=True)
        examples = zip(wrong_codes.tolist(), at[is_wrong][firsts].tolist(), strict=True)
        mends = {code: mend(scene, judged.wrong[first], alert_ids) for code, first in examples}
        devices = fabric.owner[at] if column.is_of_ports else at
        yield _LikeThings(name, group, among, ODD_FIRST[agreement.min()], texts, codes, devices, is_wrong, mends)


def _described(scene: Scene, compared: SettingComparison, at: int) -> str:
    """What a group's members have in common, read from one of them."""
    fabric, place, alike = scene.fabric, compared.place(at), SETTINGS[compared.name].alike
    node = fabric.nodes[fabric.device_at(place)]
    gbps = scene.value("speed_gbps", place) if place > NONE else np.nan
    speed = f"{gbps:g}G" if gbps > 0 else ""
    if fabric.role[node.index] > HOST:
        far = scene.peer(place) if place > NONE else NONE
        towards = f" that lead to a {role}" if far != NONE and (role := ROLES[fabric.role[fabric.owner[far]]]) else ""
        return f"{speed} {ROLES[fabric.role[node.index]]} ports{towards}".strip()
    traits = [fabric.setting_text(place, name) for name in ("model", "board")] if Alike.BOARD in alike else []
    if Alike.ROLE in alike:
        traits += [speed, fabric.setting_text(place, "link_layer"), fabric.setting_text(place, "gpu_model")]
    if Alike.PLATFORM in alike and fabric.setting_text(place, "platform") == "virtual_machine":
        traits.append("virtual machines")
    shared = ", ".join(filter(None, [*traits, node.declaration.fabric if node.declaration else ""]))
    return ("like adapters" if place > NONE else "like hosts") + (f" ({shared})" if shared else "")
