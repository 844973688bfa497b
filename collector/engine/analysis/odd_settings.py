"""Each setting judged by its row of the catalogue: against like things, against the far end, and in itself."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from collector.engine.analysis.comparison import FEWEST_ALIKE, groups, majority, numbered
from collector.engine.analysis.like_hosts import is_spare_function, like_adapters, like_hosts, speed_classes
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST, device_place
from collector.engine.fabric.remembered import remembered
from collector.engine.fabric.scene import Scene
from collector.engine.fabric.setting_columns import SettingColumn
from collector.model.arrays import Bools, Floats, Ints
from collector.model.device_settings import SETTINGS, Alike, FarEnd, SettingScope, SettingSpec
from collector.topology.names import natural_order

_FEW = 4  # so few hosts are upgraded in one sitting, with no pilot
_NUMBERING = re.compile("[0-9].*")


class Standing(IntEnum):
    """How a value fares, and by what."""

    UNJUDGED = 0  # it is not known, or nothing to compare it with is
    SPLIT = 1  # like things differ, and none is to blame
    RIGHT = 2
    UNLIKE_OTHERS = 3
    UNLIKE_FAR_END = 4
    WRONG_IN_ITSELF = 5
    UNEXPECTED = 6  # by the config


@dataclass(slots=True)
class SettingComparison:
    """The arrays are by port, or by device for a setting of a whole device."""

    name: str
    standing: NDArray[np.int8]
    expected: dict[int, str]  # of the wrong ones

    @property
    def is_wrong(self) -> Bools:
        return np.asarray(self.standing > Standing.RIGHT)

    @property
    def is_judged(self) -> Bools:
        return np.asarray(self.standing >= Standing.RIGHT)

    def place(self, at: int) -> int:
        """And back, from a place to a position in the arrays."""
        return at if SETTINGS[self.name].scope is SettingScope.PORT else device_place(at)

    def blame(self, wrong: Bools, standing: Standing, expected: Callable[[int], str]) -> None:
        """`expected` gives the right text for a position."""
        self.standing[wrong] = standing
        self.expected |= {at: expected(at) for at in np.flatnonzero(wrong).tolist()}


def compare_settings(scene: Scene) -> dict[str, SettingComparison]:
    """Of the settings that are judged, and that some device has stated. Ask through `remembered`."""
    return {
        name: _compare(scene, name) for name, spec in SETTINGS.items() if spec.cause and name in scene.fabric.settings
    }


def applies(scene: Scene, name: str) -> Bools:
    """Where the setting is worth judging, whether or not it is stated."""
    fabric, spec = scene.fabric, SETTINGS[name]
    is_of_ports = spec.scope is SettingScope.PORT
    where = (
        (fabric.position != NONE) & ~remembered(scene, is_spare_function) if is_of_ports else fabric.monitored.copy()
    )
    for other, text in spec.only_on.items():
        column = fabric.setting_column(other)
        fits = column.is_any(text, "")
        if is_of_ports or not column.is_of_ports:
            where &= fits if column.is_of_ports == is_of_ports else fits[fabric.owner]
        else:
            where &= scene.device_sum(np.flatnonzero(fits & (fabric.position != NONE))) > 0
    if is_of_ports and spec.only_on.get("link_layer") == "ethernet":
        where &= scene.last("infiniband") != 1
    return where


def peer_groups(scene: Scene, name: str) -> Ints:
    """The things among which the setting is compared share a number, whatever their rail. Others have NONE."""
    fabric, alike = scene.fabric, SETTINGS[name].alike
    if SETTINGS[name].scope is SettingScope.DEVICE:
        return like_hosts(scene, alike) if alike else np.full(len(fabric.time), NONE)
    group = like_adapters(scene, alike & ~Alike.RAIL) if alike & Alike.ADAPTER else np.full(len(fabric.owner), NONE)
    if Alike.SWITCH not in alike:
        return group
    on_switches = remembered(scene, _like_switch_ports)
    return np.where(on_switches == NONE, group, on_switches + len(group))


def _like_switch_ports(scene: Scene) -> Ints:
    fabric = scene.fabric
    role, group = fabric.role[fabric.owner], np.full(len(fabric.owner), NONE, np.int32)
    in_use = (scene.last("oper_up") != 0) & (scene.last("admin_up") != 0)
    rows = np.flatnonzero((fabric.position != NONE) & (role > HOST) & in_use)
    far_role = np.where(fabric.peer[rows] == NONE, 0, role[fabric.peer[rows]])
    # With no known cable, only its name tells a front port from a loopback, a VLAN or the management port.
    series, is_uncabled = np.zeros(len(rows), np.intp), fabric.peer[rows] == NONE
    series[is_uncabled] = numbered(_NUMBERING.sub("", fabric.port_names[row]) for row in rows[is_uncabled].tolist())
    group[rows] = groups(role[rows], far_role, series, speed_classes(scene, rows), fabric.domain[rows])
    return group


def _compare(scene: Scene, name: str) -> SettingComparison:
    spec, column = SETTINGS[name], scene.fabric.setting_column(name)
    value = np.where(applies(scene, name), column.numbers, np.nan)
    level = np.where(np.isnan(value), np.nan, np.searchsorted(spec.steps, value, "right")) if spec.steps else value
    compared = SettingComparison(name, np.zeros(len(value), np.int8), {})
    usual, is_odd = _among_like(scene, compared, value, level)
    is_no_norm = np.isin(usual, column.numbers[column.is_any(*spec.wrong, *spec.never_expected)])
    is_odd &= ~is_no_norm
    if spec.far_end is not FarEnd.ANY:
        far = np.where(scene.fabric.peer == NONE, np.nan, value[scene.fabric.peer])
        compared.standing[~np.isnan(value + far)] = Standing.RIGHT
        is_odd, is_unsuited = _against_far_end(scene, spec, value, level, far, usual, is_odd)
        compared.blame(is_unsuited, Standing.UNLIKE_FAR_END, lambda at: column.text_of(far[at]))
    elif spec.steps:
        is_odd &= value < usual
    compared.blame(is_odd, Standing.UNLIKE_OTHERS, lambda at: column.text_of(usual[at]))
    if spec.wrong:
        compared.standing[~np.isnan(value) & (compared.standing == Standing.UNJUDGED)] = Standing.RIGHT
        is_wrong = column.is_any(*spec.wrong) & ~np.isnan(value) & ~is_odd
        compared.blame(is_wrong, Standing.WRONG_IN_ITSELF, lambda at: spec.wrong[column.text(at)])
    return compared


def _against_far_end(
    scene: Scene, spec: SettingSpec, value: Floats, level: Floats, far: Floats, usual: Floats, is_odd: Bools
) -> tuple[Bools, Bools]:
    """Which odd ports stay wrong, and which others are. A cable is blamed at one end."""
    fabric, peer = scene.fabric, scene.fabric.peer
    role, has_both = fabric.role[fabric.owner], ~np.isnan(value + far)
    if spec.far_end is FarEnd.SAME:
        is_odd = is_odd & (value != far)
        # Where neither end is odd, the one nearer to the hosts is the one that should follow.
        is_lower = (role < role[peer]) | ((role == role[peer]) & (np.arange(len(peer)) < peer))
        is_unsuited = has_both & (value != far) & is_lower
    else:
        # More than like things have does harm only where the far end does not pass it.
        is_odd = is_odd & ((value < usual) | ((value > far) & (usual <= far)))
        is_odd &= ~((role > HOST) & (value >= far) & (role[peer] == HOST))
        # A switch may rightly allow more than its host sends. Two switches count headers differently.
        faces_host = (role > HOST) & (role[peer] == HOST)
        faces_its_like = ((role > HOST) & (role[peer] > HOST)) | ((role == HOST) & (role[peer] == HOST))
        is_unsuited = has_both & ((faces_host & (value < far)) | (faces_its_like & (level < level[peer])))
        is_odd &= ~(is_unsuited & (role > HOST))  # the far end is the better reason
    return is_odd, is_unsuited & ~is_odd & ~is_odd[peer]


def _among_like(scene: Scene, compared: SettingComparison, value: Floats, level: Floats) -> tuple[Floats, Bools]:
    """The value of a clear majority, or NaN, and whether one's own differs from it in effect. Notes who was judged."""
    fabric, spec = scene.fabric, SETTINGS[compared.name]
    usual, is_odd = np.full(len(value), np.nan), np.zeros(len(value), bool)
    peers = peer_groups(scene, compared.name)
    at = np.flatnonzero(~np.isnan(value) & (peers != NONE))
    if not len(at):
        return usual, is_odd
    group, value, level = peers[at], value[at], level[at]
    device = fabric.owner[at] if spec.scope is SettingScope.PORT else at
    voters, fewest = _voters(scene, spec, at, group, device)
    size = np.bincount(voters)[voters]
    one_value = np.empty(voters.max() + 1)
    one_value[voters] = value
    if (one_value[voters] == value).all():  # as in a healthy fleet
        compared.standing[at[size >= fewest]], usual[at] = Standing.RIGHT, np.where(size >= fewest, value, np.nan)
        return usual, is_odd
    like = majority(level, voters)
    is_clear = like.is_clear & (size >= fewest)
    # Only the values that have the usual effect get a vote on which is the usual one.
    votes = np.where(level == like.usual, value, -1.0 - np.arange(len(at)))
    usual[at] = np.where(is_clear, majority(votes, voters).usual, np.nan)
    odd = is_clear & like.is_odd
    odd &= _exceeds_like_devices(odd, group, device, level)
    is_split = ~is_clear & (like.agreeing < like.alike)
    if spec.is_of_the_link:
        odd &= ~(_differs_throughout(odd, group, device, level, like.usual) & (scene.last("oper_up")[at] == 1))
    if spec.is_version:
        is_upgrade = _is_upgrade(fabric.setting_column(compared.name), odd, group, device, value, like.usual)
        odd, is_split = odd & ~is_upgrade, is_split | is_upgrade
    compared.standing[at] = np.select([is_split, is_clear], [Standing.SPLIT, Standing.RIGHT], Standing.UNJUDGED)
    is_odd[at] = odd
    return usual, is_odd


def _voters(scene: Scene, spec: SettingSpec, at: Ints, group: Ints, device: Ints) -> tuple[Ints, Ints]:
    """Who votes together, and how many of them it takes."""
    fabric = scene.fabric
    if spec.scope is SettingScope.DEVICE:
        return group, np.full(len(at), FEWEST_ALIKE)
    is_switch = fabric.role[device] > HOST
    hosts = np.bincount(group[np.unique(group.astype(np.int64) * len(fabric.time) + device, True)[1]])[group]
    # One or two hosts are too few to vote rail by rail, so their adapters vote together.
    by_rail = (hosts >= FEWEST_ALIKE) & ~is_switch
    voters = groups(group, np.where(is_switch, device, np.where(by_rail, like_adapters(scene, spec.alike)[at], NONE)))
    # Nothing but their make shows that the adapters of one host have the same job.
    has_make = (fabric.setting_column("model").codes[at] > 0) | (fabric.setting_column("board").codes[at] > 0)
    fewest = np.where(by_rail, FEWEST_ALIKE, FEWEST_ALIKE + 1)
    return voters, np.where(is_switch | (hosts > 1) | has_make, fewest, len(at) + 1)


def _exceeds_like_devices(odd: Bools, group: Ints, device: Ints, level: Floats) -> Bools:
    """Its device has this value more often than most like devices do. If not, it is only numbered differently."""
    exceeds = np.zeros(len(odd), bool)
    for each in np.unique(group[odd]).tolist():
        members = np.flatnonzero(group == each)
        devices, own = np.unique(device[members], return_inverse=True)
        for value in np.unique(level[members[odd[members]]]).tolist():
            has_it = level[members] == value
            counts = np.bincount(own[has_it], minlength=len(devices))
            typical = np.sort(counts)[(len(devices) - 1) // 2] if len(devices) > 1 else 0
            exceeds[members[has_it]] = counts[own[has_it]] > typical
    return exceeds


def _differs_throughout(odd: Bools, group: Ints, device: Ints, value: Floats, usual: Floats) -> Bools:
    """It is odd, and none of the like adapters in its host has the value that it lacks."""
    pairs = groups(np.tile(group, 2), np.tile(device, 2), np.append(value, usual))
    return np.asarray(odd & ~np.isin(pairs[len(odd) :], pairs[: len(odd)]))


def _is_upgrade(column: SettingColumn, odd: Bools, group: Ints, device: Ints, value: Floats, usual: Floats) -> Bools:
    """An upgrade goes host by host. It explains neither an adapter unlike those beside it, nor one host left behind."""
    is_whole, host = _differs_throughout(odd, group, device, value, usual), groups(group, device)
    first = np.unique(host, return_index=True)[1]
    one_each = np.flatnonzero(is_whole)[np.unique(host[is_whole], return_index=True)[1]]
    rank = np.argsort(sorted(range(len(column.texts)), key=lambda code: natural_order(column.texts[code])))
    is_newer = rank[value.astype(np.intp)] > rank[usual.astype(np.intp)]
    side = 2 * group + is_newer
    is_one_of_several = np.bincount(side[one_each], minlength=side.max() + 1)[side] > 1
    return np.asarray(is_whole & (is_one_of_several | (is_newer & (np.bincount(group[first])[group] > _FEW))))
