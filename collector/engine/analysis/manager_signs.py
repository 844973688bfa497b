"""The signs that a subnet's manager is at fault, and the words for those of one subnet."""

from enum import IntEnum
from typing import NamedTuple

from collector.engine.analysis.fault import Account
from collector.engine.analysis.grounds import Grounds
from collector.engine.analysis.link_faults import per_cable
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.model.device_settings.subnet import LoggedState, ManagerState
from collector.model.wording import plural, some_of

NO_MASTER, FAILOVER, SEVERAL_MASTERS, NOT_INITIALISED = "none", "failover", "several_masters", "not_initialised"
_NO_CABLE_WORK = " The cables need no work."
_ACTIONS = {
    SEVERAL_MASTERS: "List the managers with `saquery -s`, and ask each for its state with `sminfo LID`. Stop the one"
    " that does not belong, or give them all the same `sm_key` and different priorities.",
    NO_MASTER: "Start UFM, a switch's own subnet manager, or OpenSM with `systemctl start opensm`. Then check with"
    " `sminfo` that it answers as the master." + _NO_CABLE_WORK,
    NOT_INITIALISED: "Run `sminfo` to see whether a subnet manager answers. Start one (OpenSM, UFM, or a switch's"
    " own), or read in its log why it leaves ports out. A virtual function also needs virt_enabled set to 2 in"
    " opensm.conf, and on its host `ip link set dev PARENT vf N node_guid GUID port_guid GUID state enable`."
    + _NO_CABLE_WORK,
    FAILOVER: "Find out why the former master stopped, and start it again, so that the subnet has a standby."
    " To see the managers that run, use `saquery SMIR`.",
}


class Trouble(IntEnum):
    """From the one that explains the most."""

    RIVALS = 0
    UNANSWERED = 1
    WAITING = 2
    CHANGED = 3
    STOPPED = 4  # by its own log, which cannot tell whether another took over


class ManagerSign(NamedTuple):
    trouble: Trouble
    place: int  # the port that shows it, or the device whose manager logged it
    since: float
    other_lid: int = 0  # of the former master, or of the rival
    former_guid: str = ""


class ManagerGrounds(Grounds):
    was_asked: bool = False  # then only an answer shows that the fault has gone


def waiting_cables(scene: Scene, signs: list[ManagerSign]) -> list[int]:
    rows = [each.place for each in signs if each.trouble is Trouble.WAITING and each.place > NONE]
    return [row for row, *_ in per_cable(scene, rows)]


def manager_account(scene: Scene, signs: list[ManagerSign], cause: str) -> Account:
    """The gravest sign comes first."""
    fabric, first, cables = scene.fabric, signs[0], waiting_cables(scene, signs)
    summary = _logged(scene, first) if first.place < NONE else _seen(scene, signs)
    if cables:
        summary += " " * bool(summary) + lacks_manager(scene.name(cables[0]))
        summary += f" The same goes for {plural(len(cables) - 1, 'other link')}." * (len(cables) > 1)
    elif cause == NO_MASTER:
        summary += " Ports stay Active for now, but a link that bounces, or a host that boots, will not come up."
    places = list(dict.fromkeys([*cables, *(each.place for each in signs if each.trouble is not Trouble.WAITING)]))
    evidence = {
        "links": len(cables),
        "manager_lid": _lid(scene, first.place) or None,
        "manager_guid": fabric.setting_text(first.place, "sm_guid") or None,
        "other_lid": first.other_lid or None,
        "was_asked": first.trouble is Trouble.UNANSWERED and first.place > NONE,
    }
    return Account(summary, _ACTIONS[cause], evidence, cause, affected=places, faulty=cables)


def lacks_manager(port: str) -> str:
    return f"{port} has a good cable, but no subnet manager has made it active."


def _seen(scene: Scene, signs: list[ManagerSign]) -> str:
    first = signs[0]
    alike = [each for each in signs if each.trouble is first.trouble and each.place > NONE]
    ports = scene.name(first.place) + f" and {plural(len(alike) - 1, 'other port')}" * (len(alike) > 1)
    lid = _lid(scene, first.place)
    manager = _named(scene, lid, scene.fabric.setting_text(first.place, "sm_guid"))
    if first.trouble is Trouble.RIVALS:
        lids = sorted(
            {int(scene.fabric.setting_text(first.place, "sm_master_lid") or lid), *(each.other_lid for each in alike)}
        )
        return f"The subnet of {ports} has several masters, at the LIDs {some_of(list(map(str, lids)), 8)}."
    if first.trouble is Trouble.CHANGED:
        former = _named(scene, first.other_lid, first.former_guid)
        return f"The subnet's master changed from the manager{former} to that{manager}, as seen from {ports}."
    if first.trouble is Trouble.UNANSWERED:
        state = scene.fabric.setting_text(first.place, "sm_state")
        if state != ManagerState.SILENT:
            return f"The subnet manager{manager} is {state} and not the master, as seen from {ports}."
        silence = f"The subnet manager{manager} gives no answer" if manager else "No subnet manager answers"
        return f"{silence}, as seen from {ports}."
    return ""


def _logged(scene: Scene, sign: ManagerSign) -> str:
    fabric = scene.fabric
    manager, state = (
        f"OpenSM on {fabric.nodes[fabric.device_at(sign.place)].name}",
        fabric.setting_text(sign.place, "opensm_state"),
    )
    if sign.trouble is Trouble.CHANGED:
        later = " It has stopped since: run `sminfo` to see whether the subnet has a master." * (
            state == LoggedState.STOPPED
        )
        time = fabric.setting_text(sign.place, "opensm_took_over")
        return f"{manager} was a standby, and took the subnet over at {time}.{later}"
    if sign.trouble is Trouble.RIVALS:
        return f"{manager} is a master, and has found another manager whose sm_key differs, so neither gives way."
    if sign.trouble is Trouble.WAITING:
        return f"{manager} logs errors while it sets the subnet up, and has not finished."
    what = "was the master and has stopped" if state == LoggedState.STOPPED else "has lost its own link"
    return f"{manager} {what}, and nothing shows that another manager took over."


def _lid(scene: Scene, place: int) -> int:
    return int(scene.fabric.setting_text(place, "sm_lid") or 0)


def _named(scene: Scene, lid: int, guid: str) -> str:
    node = scene.fabric.node(guid) if guid else None
    return (f" on {node.name}" if node else f" {guid}" if guid else "") + f" at LID {lid}" * bool(lid)
