"""The lossless class from a host's traffic class to its switch's queue. Each break is blamed once, where it is."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from collector.engine.analysis.roce.differences import at_the_switch, marking_remedy
from collector.engine.analysis.roce.lossless_class import CLASS_SETTINGS, LosslessClass, class_of, in_turn, likeliest
from collector.engine.analysis.roce.ports import alike_rows, codes_of, is_of_host, ports_in_use, used_by_nccl
from collector.engine.analysis.wrong_settings import Basis, WrongSetting
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import device_place
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools, Ints
from collector.model.roce_values import OFF, numbers_in, numbers_text

_TRAITS = (*CLASS_SETTINGS, "pfc", "trust", "dscp_map", "ecn_dscps", "nccl_service_level")


class _Break(NamedTuple):
    """What is wrong with one end, if it is the one to blame."""

    setting: str
    found: str
    expected: str
    other_end: str  # completes "its far end ..."
    steps: list[str]


class _LikeCables(NamedTuple):
    """Those whose ends are set alike. Each row is the end that is nearer to the hosts."""

    rows: Ints
    near: int  # positions among the classes
    far: int
    is_announced: bool  # the far end is known only by LLDP


class ClassPaths:
    """A fleet has few distinct classes, and each is looked at once."""

    def __init__(self, scene: Scene) -> None:
        self._scene, fabric = scene, scene.fabric
        rows = np.flatnonzero(ports_in_use(scene))
        is_used = np.zeros(len(fabric.owner), bool)
        is_used[rows] = used_by_nccl(scene, rows)
        traits = [is_used[rows].astype(np.intp), is_of_host(scene)[rows].astype(np.intp)]
        self._members = list(alike_rows(rows, *traits, *(codes_of(scene, name, rows) for name in _TRAITS)))
        self._classes = [LosslessClass.of_port(fabric, int(each[0]), bool(is_used[each[0]])) for each in self._members]
        self._class_at = np.full(len(fabric.owner) + 1, NONE)  # the last is for a far end that is not known
        for position, members in enumerate(self._members):
            self._class_at[members] = position

    def class_of(self, row: int) -> LosslessClass:
        position = self._class_at[row]
        return LosslessClass.of_port(self._scene.fabric, row, True) if position == NONE else self._classes[position]

    def breaks_in_hosts(self, is_blamed: Bools) -> Iterator[WrongSetting]:
        """The class, the map and PFC of one port disagree. `is_blamed` marks the ports that have a verdict."""
        hosts = [(own, rows) for own, rows in zip(self._classes, self._members, strict=False) if not own.is_switch]
        sound = [own for own, _ in sorted(hosts, key=lambda each: -len(each[1])) if own.dscp in own.lossless_dscps]
        for own, rows in hosts:
            if own.pfc and (wrong := _break_in_host(self._scene, int(rows[0]), own, sound)):
                yield from (self._placed(wrong, row) for row in rows[~is_blamed[rows]].tolist())

    def breaks_on_cables(self, is_blamed: Bools) -> Iterator[WrongSetting]:
        cables = list(self._cables(is_blamed))
        breaks = [_breaks_of_cable(self._classes[each.near], self._classes[each.far]) for each in cables]
        working = Counter[int]()
        for each, found in zip(cables, breaks, strict=True):
            working.update({each.near: len(each.rows), each.far: len(each.rows)} if not found else {})
        for each, found in zip(cables, breaks, strict=True):
            if found:
                # The end to blame is the one that works on fewer other cables, or else that fewer devices are like.
                near, far = ((working[at], self._devices(at)) for at in (each.near, each.far))
                yield from self._blame(each, found[far < near], far < near)
            elif not each.is_announced:
                yield from self._unmarked(each)

    def _devices(self, position: int) -> int:
        """A switch that is heard of by LLDP may be the only one."""
        is_seen = position < len(self._members)
        return len(np.unique(self._scene.fabric.owner[self._members[position]])) if is_seen else 1

    def _cables(self, is_blamed: Bools) -> Iterator[_LikeCables]:
        scene, fabric, class_at = self._scene, self._scene.fabric, self._class_at
        peer, role = fabric.peer, fabric.role[fabric.owner]
        has_far_end = (peer != NONE) & (class_at[peer] != NONE)
        rows = np.flatnonzero((class_at[:-1] != NONE) & ~is_blamed & ~(has_far_end & is_blamed[peer]))
        far_states_pfc = has_far_end[rows] & (codes_of(scene, "pfc", peer[rows]) > 0)
        heard = rows[(codes_of(scene, "peer_pfc", rows) > 0) & ~far_states_pfc]
        for announcing in alike_rows(heard, *(codes_of(scene, name, heard) for name in ("peer_pfc", "peer_dscp_map"))):
            self._classes.append(LosslessClass.as_announced(fabric, int(announcing[0])))
            for same in alike_rows(announcing, class_at[announcing]):
                yield _LikeCables(same, int(class_at[same[0]]), len(self._classes) - 1, True)
        is_lower = (role[rows] < role[peer[rows]]) | ((role[rows] == role[peer[rows]]) & (rows < peer[rows]))
        rows = rows[has_far_end[rows] & is_lower]
        for same in alike_rows(rows, class_at[rows], class_at[peer[rows]]):
            yield _LikeCables(same, int(class_at[same[0]]), int(class_at[peer[same[0]]]), False)

    def _blame(self, cables: _LikeCables, found: _Break, is_far: bool) -> Iterator[WrongSetting]:
        scene, setting, remedy = self._scene, found.setting, in_turn(found.steps)
        if cables.is_announced and is_far:
            change = "set the lossless priorities" if setting == "pfc" else "set the DSCP map"
            setting, remedy = f"peer_{setting}", at_the_switch(f"{change} to {found.expected}")
        for row in cables.rows.tolist():
            place, other = (scene.peer(row), row) if is_far and not cables.is_announced else (row, scene.peer(row))
            if cables.is_announced:
                who, basis = "the port itself" if is_far else "its switch, by LLDP,", Basis.ITSELF
            else:
                who, basis = f"its far end, {scene.name(other)},", Basis.FAR_END
            reason = f"{who} {found.other_end}"
            yield WrongSetting(place, setting, found.found, found.expected, reason, remedy, basis)

    def _unmarked(self, cables: _LikeCables) -> Iterator[WrongSetting]:
        """A switch that marks nothing was set up that way. One that marks only other DSCPs has missed this one."""
        scene, dscp = self._scene, self._classes[cables.near].dscp
        text = scene.fabric.setting_text(scene.peer(int(cables.rows[0])), "ecn_dscps")
        if dscp is None or not (marked := numbers_in(text)) or dscp in marked:
            return
        wanted, remedy = numbers_text(marked | {dscp}), marking_remedy(frozenset([dscp]))
        for row in cables.rows.tolist():
            reason = f"its far end, {scene.name(row)}, sends DSCP {dscp}"
            yield WrongSetting(scene.peer(row), "ecn_dscps", text, wanted, reason, remedy, Basis.FAR_END)

    def _placed(self, wrong: WrongSetting, row: int) -> WrongSetting:
        is_of_device = wrong.setting == "nccl_traffic_class"
        return wrong._replace(place=device_place(self._scene.fabric.device_at(row)) if is_of_device else row)


def _break_in_host(scene: Scene, row: int, own: LosslessClass, sound: list[LosslessClass]) -> WrongSetting | None:
    """`sound` are the classes whose packets are known to be lossless, the commonest first."""
    text, dscp = scene.fabric.setting_text, own.dscp
    if dscp is None:
        return None
    if text(row, "trust") == "pcp":
        # With PCP, RDMA-CM's class and NCCL's service level each choose a priority, and a DSCP does not.
        if own.class_setting == "rdma_cm_traffic_class" or text(row, "nccl_service_level") or not dscp:
            return None
        return WrongSetting(row, "trust", "pcp", "dscp", f"it sends DSCP {dscp}, which then chooses no priority")
    if dscp not in own.priorities or dscp in own.lossless_dscps:
        return None
    if model := next((each for each in sound if each.dscp == dscp), None):
        return _as_wrong(row, _to_follow(own, model, dscp), f"other ports have {model.treatment(dscp)}")
    usable = [each.dscp for each in sound if each.dscp is not None and each.dscp in own.lossless_dscps]
    wanted = likeliest(usable[:1] or own.lossless_dscps or [dscp])
    steps = own.steps_to(wanted, own.priorities[wanted] if own.lossless_dscps else min(own.pfc or [0]))
    reason = f"that puts {own.treatment(dscp)}. Only priority {numbers_text(own.pfc or ())} has PFC"
    return WrongSetting(row, own.class_setting, text(row, own.class_setting), class_of(wanted), reason, in_turn(steps))


def _as_wrong(row: int, found: _Break, reason: str) -> WrongSetting:
    return WrongSetting(row, found.setting, found.found, found.expected, reason, in_turn(found.steps))


def _breaks_of_cable(near: LosslessClass, far: LosslessClass) -> tuple[_Break, _Break] | None:
    """The near end's, and the far end's. None if they agree, or if neither makes the packets lossless."""
    if near.pfc is None or far.pfc is None:
        return None
    shared = {dscp for dscp in near.dscps_in_use if dscp in near.priorities and dscp in far.priorities}
    if near.pfc and far.pfc and shared:
        both = shared & near.lossless_dscps & far.lossless_dscps
        if any(near.priorities[dscp] == far.priorities[dscp] for dscp in both) or not shared & near.lossless_dscps:
            return None
        dscp = likeliest(shared)
        return _to_follow(near, far, dscp), _to_follow(far, near, dscp)
    if near.pfc:
        used = {near.priorities[dscp] for dscp in near.dscps_in_use & near.lossless_dscps} or near.pfc
        is_broken = not used & far.pfc
    else:  # a switch may keep a lossless priority that its hosts do not use
        is_broken = bool(far.pfc) if near.is_switch else near.dscp in far.lossless_dscps
    return (_to_pause_like(near, far), _to_pause_like(far, near)) if is_broken else None


def _to_pause_like(own: LosslessClass, other: LosslessClass) -> _Break:
    found, wanted = numbers_text(own.pfc or ()), numbers_text(other.pfc or ())
    return _Break("pfc", found, wanted, f"has {wanted}", own.pfc_steps(other.pfc or frozenset()))


def _to_follow(own: LosslessClass, other: LosslessClass, dscp: int) -> _Break:
    """What `own` must change, so that RoCE is lossless in the way that it is at `other`."""
    said, priority = f"has {other.treatment(dscp)}", other.priorities[dscp]
    if dscp in other.lossless_dscps and own.priorities[dscp] == priority:
        wanted = numbers_text({priority, *(own.pfc or ())})
        return _Break("pfc", numbers_text(own.pfc or ()) or OFF, wanted, said, own.steps_to(dscp, priority))
    if dscp in other.lossless_dscps or not other.lossless_dscps:
        priority = priority if other.lossless_dscps else min(other.pfc or [0])
        found = f"{dscp}:{own.priorities[dscp]}"
        return _Break("dscp_map", found, f"{dscp}:{priority}", said, own.steps_to(dscp, priority))
    usable = likeliest(other.lossless_dscps & own.lossless_dscps or other.lossless_dscps)
    said += f". Only DSCP {numbers_text(other.lossless_dscps)} is lossless there"
    steps = own.steps_to(usable, other.priorities[usable])
    return _Break("dscp_map", f"{dscp}:{own.priorities[dscp]}", f"{usable}:{other.priorities[usable]}", said, steps)
