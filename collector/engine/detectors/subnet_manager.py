"""An InfiniBand subnet has no master, several, or a new one, or its manager leaves ports waiting."""

from collections.abc import Hashable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from collector.engine.analysis.comparison import majority
from collector.engine.analysis.down_accounts import NO_MANAGER
from collector.engine.analysis.fault import NO_ROWS, Fault, Grade, Proof, connected
from collector.engine.analysis.link_faults import ends
from collector.engine.analysis.manager_signs import (
    FAILOVER,
    NO_MASTER,
    NOT_INITIALISED,
    SEVERAL_MASTERS,
    ManagerGrounds,
    ManagerSign,
    Trouble,
    lacks_manager,
    manager_account,
    waiting_cables,
)
from collector.engine.analysis.subnets import subnets
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import Need, Remedies
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST, device_place
from collector.engine.fabric.remembered import remembered
from collector.engine.fabric.scene import Scene
from collector.engine.ports.batch import Batch
from collector.engine.tuning import Hold, Tuning
from collector.model import gap_remedies
from collector.model.alert import Alert
from collector.model.arrays import Bools, Floats, Ints
from collector.model.device_settings.subnet import LoggedState, ManagerState

_NO_MASTER_STATES = tuple(state for state in ManagerState if state is not ManagerState.MASTER)
_LOGGED: dict[str, Trouble] = {
    LoggedState.OTHER_KEY: Trouble.RIVALS,
    LoggedState.FAILING: Trouble.WAITING,
    LoggedState.STOPPED: Trouble.STOPPED,
    LoggedState.PORT_DOWN: Trouble.STOPPED,
}
_CAUSES = {Trouble.RIVALS: SEVERAL_MASTERS, Trouble.CHANGED: FAILOVER}
_AWAY_S = 300.0  # a host that was silent for longer has missed the change, or has been moved
_MOST_WITNESSES = 256


class Settings(Tuning):
    hold_s: Hold = 60
    training_s: float = Field(60, ge=0)
    # A standby takes a minute to take over, and an agent as long to see it.
    lasting_s: float = Field(130, ge=0)
    recent_s: float = Field(540, gt=0)


def _manager_is_asked(scene: Scene) -> Bools:
    is_infiniband = (scene.last("infiniband") == 1) & (scene.fabric.owner != NONE)
    is_asked = scene.fabric.setting_column("sm_state").codes > 0
    if is_asked.any():
        subnet = remembered(scene, subnets)
        is_asked |= np.isin(subnet, subnet[is_asked & (subnet != NONE)])
    has_none = scene.device_sum(np.flatnonzero(is_infiniband)) == 0
    return np.asarray(has_none | (scene.device_sum(np.flatnonzero(is_asked & is_infiniband)) > 0))


class SubnetManager(Detector[Settings]):
    name, settings_type = "subnet_manager", Settings
    groups = True
    period_s = 10.0
    succeeds = ("link_down", NO_MANAGER)
    implies = Implications(
        hides_dead_links=True,
        spares_cable=True,
        early_warning=True,
        good_cable_causes=(NO_MASTER, FAILOVER, SEVERAL_MASTERS, NOT_INITIALISED),
    )
    needs = (
        Need(
            "an answer to sminfo", _manager_is_asked, Remedies(gap_remedies.SUBNET_MANAGER, gap_remedies.SUBNET_MANAGER)
        ),
    )

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._since: dict[tuple[Trouble, int], float] = {}
        self._stated = _StatedManagers()

    def prove(self, snapshot: Batch) -> Iterator[Proof]:
        for port in np.flatnonzero((snapshot["subnet_active"] == 0) & (snapshot["oper_up"] != 0)).tolist():
            yield Proof(port, Grade.SUSPECT, lacks_manager("the port"), is_fault=False)

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        self._stated.follow(scene)
        signs = [*self._lasting_signs(scene), *self._changes(scene), *self._stated.logged]
        if not signs:
            return
        role, owner = scene.fabric.role, scene.fabric.device_at
        signs.sort(
            key=lambda each: (
                each.trouble,
                each.place not in self.alerted,
                role[owner(each.place)] != HOST,
                _name(scene, each.place),
            )
        )
        for of_subnet in connected(signs, _Ties(scene, signs)):
            yield self._fault(scene, of_subnet)

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        """The manager's own device may be dead or unwatched, so the ports that showed the fault speak for it."""
        found = (scene.fabric.row(*each) for each in alert.affected[:_MOST_WITNESSES] if each.port)
        rows = np.array(ends(scene, [row for row in (place, *found) if row is not None and row > NONE]), np.intp)
        if ManagerGrounds(alert).was_asked:
            rows = rows[scene.fabric.setting_is("sm_state", ManagerState.MASTER)[rows]]
        else:
            rows = rows[(scene.last("subnet_active")[rows] == 1) | (scene.last("oper_up")[rows] == 0)]
        return max(map(scene.sampled_at, rows.tolist()), default=None)

    def _lasting_signs(self, scene: Scene) -> Iterator[ManagerSign]:
        stated, waiting = self._stated, (scene.last("subnet_active") == 0).nonzero()[0]
        if not (len(waiting) or len(stated.unanswered) or len(stated.rivals) or len(stated.dissenting)):
            self._since = {}
            return
        # After each flap a port waits for the manager's next sweep.
        is_steady = ~(scene.last("flap_rate")[waiting] > 0) | np.isin(waiting, list(self.alerted))
        waiting = waiting[(scene.read("oper_up", waiting) == 1) & is_steady]
        others = dict(zip(*_minority(scene, _live(scene, stated.dissenting)), strict=True))
        others |= {
            row: int(scene.fabric.setting_text(row, "sm_rival_lid")) for row in _live(scene, stated.rivals).tolist()
        }
        shown = {
            Trouble.RIVALS: list(others),
            Trouble.UNANSWERED: _live(scene, stated.unanswered).tolist(),
            Trouble.WAITING: waiting.tolist(),
        }
        keys = ((trouble, row) for trouble, rows in shown.items() for row in rows)
        self._since = {key: self._since.get(key) or scene.sampled_at(key[1]) for key in keys}
        for (trouble, row), since in self._since.items():
            patience_s = self.tuned("training_s" if trouble is Trouble.WAITING else "lasting_s", scene, row)
            if scene.is_snapshot or row in self.alerted or scene.sampled_at(row) - since >= patience_s:
                yield ManagerSign(trouble, row, since, others.get(row, 0))

    def _changes(self, scene: Scene) -> list[ManagerSign]:
        changes = self._stated.changes
        for row in [
            row
            for row, each in changes.items()
            if scene.fabric.owner[row] == NONE or scene.time - each.since >= self.settings.recent_s
        ]:
            del changes[row]
        return list(changes.values())

    def _fault(self, scene: Scene, signs: list[ManagerSign]) -> Fault:
        first, waiting = signs[0], ends(scene, waiting_cables(scene, signs))
        cause = _CAUSES.get(first.trouble, NO_MASTER)
        if first.trouble is Trouble.WAITING and not _has_no_manager(scene, signs):
            cause = NOT_INITIALISED
        places = [*_managers(scene, signs), *waiting[:1], *(each.place for each in signs), *waiting]
        places = sorted(dict.fromkeys(places), key=lambda place: place not in self.alerted)
        return Fault(
            places[0],
            min(each.since for each in signs),
            max(float(scene.fabric.time[scene.fabric.device_at(each.place)]) for each in signs),
            critical=bool(waiting),
            account=partial(manager_account, scene, signs, cause),
            also_at=places,
            extent=waiting.copy,
        )


class _StatedManagers:
    """What the settings say of managers. It is worked out anew only when they, or the cables, change."""

    def __init__(self) -> None:
        self.unanswered = self.rivals = self.dissenting = NO_ROWS
        self.logged: list[ManagerSign] = []
        self.changes: dict[int, ManagerSign] = {}
        self._versions = (-1, -1)
        self._lids: Floats = np.empty(0)
        self._guids: NDArray[np.object_] = np.empty(0, object)
        self._heard_at: Floats = np.empty(0)  # by device

    def follow(self, scene: Scene) -> None:
        fabric = scene.fabric
        if fabric.settings.keys().isdisjoint(("sm_lid", "sm_state", "sm_rival_lid", "opensm_state")):
            return
        if self._versions != (versions := (fabric.version, fabric.settings_version)):
            self._versions, lids = versions, fabric.setting("sm_lid")
            self.unanswered = np.flatnonzero(fabric.setting_is("sm_state", *_NO_MASTER_STATES))
            self.rivals = np.flatnonzero(fabric.setting("sm_rival_lid") > 0)
            told = np.flatnonzero(lids > 0)
            self.dissenting = _of_split_subnets(scene, told) if len(told) and np.ptp(lids[told]) else NO_ROWS
            self.logged = list(_logged_signs(scene))
            self._note_changes(scene, lids)
        self._heard_at = fabric.time.copy()

    def _note_changes(self, scene: Scene, lids: Floats) -> None:
        fabric, column = scene.fabric, scene.fabric.setting_column("sm_guid")
        before = np.pad(self._lids, (0, len(lids) - len(self._lids)), constant_values=np.nan)
        before = np.where(np.isnan(before), fabric.setting("former_sm_lid"), before)
        guids = np.array(column.texts, object)[column.codes]
        guids_before = np.pad(self._guids, (0, len(guids) - len(self._guids)), constant_values="")
        has_new_guid = (guids != guids_before) & (guids != "") & (guids_before != "")
        for row in np.flatnonzero((before > 0) & (lids > 0) & (before != lids) | has_new_guid).tolist():
            device, former = fabric.owner[row], guids_before[row]
            was_away = device < len(self._heard_at) and scene.sampled_at(row) - self._heard_at[device] > max(
                _AWAY_S, 3 * scene.interval(row)
            )
            # One manager may get a new LID.
            if not (was_away or (former and former == guids[row])):
                self.changes[row] = ManagerSign(
                    Trouble.CHANGED, row, scene.sampled_at(row), int(np.nan_to_num(before[row])), former
                )
        self._lids, self._guids = lids, guids


class _Ties:
    """What the signs of one subnet share. Where the cables do not tell, the manager's LID must."""

    def __init__(self, scene: Scene, signs: list[ManagerSign]) -> None:
        self._fabric, self._subnets = scene.fabric, remembered(scene, subnets)
        # A sign with neither, such as a port that never had a manager, may be of any subnet that is not known.
        self._vague = {self._fabric_name(each) for each in signs if not self._own(each)}

    def __call__(self, sign: ManagerSign) -> list[Hashable]:
        name = self._fabric_name(sign)
        is_cabled = sign.place > NONE and self._subnets[sign.place] != NONE
        return [*self._own(sign), *[name] * (name in self._vague and not is_cabled)]

    def _own(self, sign: ManagerSign) -> list[Hashable]:
        if sign.place > NONE and self._subnets[sign.place] != NONE:
            return [int(self._subnets[sign.place])]
        lids = (int(self._fabric.setting_text(sign.place, "sm_lid") or 0), sign.other_lid)
        return [(self._fabric_name(sign), lid) for lid in lids if lid]

    def _fabric_name(self, sign: ManagerSign) -> str:
        declaration = self._fabric.nodes[self._fabric.device_at(sign.place)].declaration
        return declaration.fabric if declaration else ""


def _name(scene: Scene, place: int) -> tuple[str, str]:
    return scene.fabric.endpoint(place) if place > NONE else (scene.fabric.nodes[device_place(place)].name, "")


def _live(scene: Scene, rows: Ints) -> Ints:
    """A port that is down cannot ask, and still holds its last manager's LID."""
    return np.asarray(rows[scene.fresh[scene.fabric.owner[rows]] & (scene.last("oper_up")[rows] != 0)])


def _of_split_subnets(scene: Scene, rows: Ints) -> Ints:
    subnet = remembered(scene, subnets)[rows]
    rows, subnet = rows[subnet != NONE], subnet[subnet != NONE]
    if not len(rows):
        return NO_ROWS
    votes = majority(scene.fabric.setting("sm_lid")[rows], subnet)
    return np.asarray(rows[votes.agreeing < votes.alike])


def _minority(scene: Scene, rows: Ints) -> tuple[list[int], list[int]]:
    """The active ports whose manager is not that of most of their subnet, and for each the LID that most have."""
    if not len(rows := rows[scene.last("subnet_active")[rows] != 0]):
        return [], []
    lids = scene.fabric.setting("sm_lid")[rows]
    usual = majority(lids, remembered(scene, subnets)[rows]).usual
    return rows[lids != usual].tolist(), usual[lids != usual].astype(int).tolist()


def _logged_signs(scene: Scene) -> Iterator[ManagerSign]:
    fabric, states = scene.fabric, scene.fabric.setting_column("opensm_state")
    has_master = states.is_any(LoggedState.MASTER).any() or fabric.setting_is("sm_state", ManagerState.MASTER).any()
    for device in np.flatnonzero(states.codes).tolist():
        place, trouble = device_place(device), _LOGGED.get(states.text(device))
        if trouble is not None and not (trouble is Trouble.STOPPED and has_master):
            yield ManagerSign(trouble, place, scene.time)
        if fabric.setting_text(place, "opensm_took_over"):
            yield ManagerSign(Trouble.CHANGED, place, scene.time)


def _has_no_manager(scene: Scene, signs: list[ManagerSign]) -> bool:
    """Of a subnet whose ports wait: a manager would have made some port active."""
    if any(each.trouble is Trouble.STOPPED for each in signs):
        return True
    fabric, subnet, first = scene.fabric, remembered(scene, subnets), signs[0].place
    if first < NONE:
        return False
    has_one = (scene.last("subnet_active") == 1) | fabric.setting_is("sm_state", ManagerState.MASTER)
    if subnet[first] != NONE:
        return not _live(scene, np.flatnonzero(has_one & (subnet == subnet[first]))).size
    return fabric.setting_text(first, "sm_lid") in ("", "0") and not _live(scene, np.flatnonzero(has_one)).size


def _managers(scene: Scene, signs: list[ManagerSign]) -> list[int]:
    """The device of the manager that needs the work, if the fabric has it. After a failover that is the former one."""
    if signs[0].trouble is Trouble.WAITING:
        return []
    alike = [each for each in signs if each.trouble is signs[0].trouble]
    guids = dict.fromkeys(
        [*(each.former_guid for each in alike), *(scene.fabric.setting_text(each.place, "sm_guid") for each in alike)]
    )
    nodes = (scene.fabric.node(guid) for guid in guids if guid)
    return [
        *(device_place(node.index) for node in nodes if node),
        *(each.place for each in alike if each.place < NONE),
    ][:1]
