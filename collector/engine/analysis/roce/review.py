"""One verdict for each break of the lossless class, from the verdicts on its several settings."""

from collections.abc import Iterator

import numpy as np

from collector.engine.analysis.comparison import majority
from collector.engine.analysis.fault import grouped
from collector.engine.analysis.like_hosts import like_hosts
from collector.engine.analysis.roce.differences import reviewed
from collector.engine.analysis.roce.end_to_end import ClassPaths
from collector.engine.analysis.roce.lossless_class import CLASS_SETTINGS, in_turn
from collector.engine.analysis.setting_accounts import as_literal, remedy_for
from collector.engine.analysis.wrong_settings import WrongSetting
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import device_place
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools
from collector.model.device_settings import SETTINGS

# Where several are wrong at one port, as on an adapter in its factory state, the first names the alert.
_IN_ORDER = (
    "trust",
    "pfc",
    "global_pause",
    "dscp_map",
    *CLASS_SETTINGS,
    "peer_pfc",
    "peer_dscp_map",
    "ecn",
    "ecn_dscps",
)
_ALONE = ("ecn", "ecn_dscps")  # with these wrong, the class may break elsewhere too


def review_lossless_class(scene: Scene, verdicts: list[WrongSetting]) -> list[WrongSetting]:
    fabric = scene.fabric
    if not any(name in fabric.settings for name in _IN_ORDER):
        return verdicts
    paths = ClassPaths(scene)
    found = [*(each for each in verdicts if each.setting in _IN_ORDER), *_without_nccl_class(scene)]
    has_wrong_pfc = {each.place for each in found if each.setting == "pfc"}
    wrong = []
    for each in found:
        rows = [each.place] if each.place > NONE else fabric.nodes[fabric.device_at(each.place)].declared_rows.tolist()
        reviews = (reviewed(scene, each, paths.class_of(row), row in has_wrong_pfc) for row in rows)
        wrong += [kept] if (kept := next(filter(None, reviews), None)) else []
    wrong += paths.breaks_in_hosts(_blamed(scene, wrong))
    wrong += paths.breaks_on_cables(_blamed(scene, wrong))
    wrong = list({(each.place, each.setting): each for each in reversed(wrong)}.values())
    wrong.sort(key=lambda each: _IN_ORDER.index(each.setting))
    joined = [_as_one(scene, same) for same in grouped(wrong, lambda each: each.place)]
    return [each for each in verdicts if each.setting not in _IN_ORDER] + joined


def _blamed(scene: Scene, wrong: list[WrongSetting]) -> Bools:
    """By port: it, or its whole device, has a verdict."""
    fabric, places = scene.fabric, np.array([each.place for each in wrong if each.setting not in _ALONE], np.intp)
    is_blamed = np.isin(fabric.owner, [fabric.device_at(place) for place in places[places < NONE].tolist()])
    is_blamed[places[places > NONE]] = True
    return is_blamed


def _without_nccl_class(scene: Scene) -> Iterator[WrongSetting]:
    """Jobs may set NCCL_IB_TC themselves, so its absence says something only where like hosts have it."""
    fabric, group = scene.fabric, like_hosts(scene)
    classes = fabric.setting_column("nccl_traffic_class")
    hosts = np.flatnonzero((fabric.setting_column("nccl_config").codes > 0) & (group != NONE))
    if not classes.codes[hosts].any():
        return
    like = majority(classes.codes[hosts], group[hosts])
    for at in np.flatnonzero(like.is_odd & (classes.codes[hosts] == 0)).tolist():
        usual = classes.texts[int(like.usual[at])]
        yield WrongSetting(device_place(hosts[at]), "nccl_traffic_class", "unset", usual, f"like hosts have {usual}")


def _as_one(scene: Scene, wrong: list[WrongSetting]) -> WrongSetting:
    first, *others = wrong
    if not others:
        return first
    more = "".join(f". It also has {SETTINGS[each.setting].title} {each.found}, while {each.reason}" for each in others)
    # Link-wide pause clears PFC, so it is turned off first.
    steps = (remedy_for(scene, each) for each in sorted(wrong, key=lambda each: each.setting != "global_pause"))
    return first._replace(reason=first.reason + more, remedy=as_literal(in_turn(steps)))
