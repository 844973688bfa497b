"""A port's QoS against that of like ports: which differences matter to RoCE, and what mends each."""

from collections.abc import Callable

from collector.engine.analysis.roce.lossless_class import LosslessClass, in_turn
from collector.engine.analysis.wrong_settings import Basis, WrongSetting
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.model.catalogue import PRIORITIES
from collector.model.roce_values import DSCPS, OFF, dscp_of, map_in, map_text, numbers_in, numbers_text

# Each gets the port's class, and whether its PFC is wrong too. It returns None for a difference that does no harm.
_Review = Callable[[Scene, WrongSetting, LosslessClass, bool], WrongSetting | None]


def reviewed(scene: Scene, wrong: WrongSetting, own: LosslessClass, has_wrong_pfc: bool) -> WrongSetting | None:
    """What the config expects is wrong however little it matters."""
    found = _REVIEWS[wrong.setting](scene, wrong, own, has_wrong_pfc) if wrong.setting in _REVIEWS else wrong
    return found or (wrong if wrong.basis is Basis.CONFIG else None)


def _narrowed(wrong: WrongSetting, found: str, expected: str, remedy: str) -> WrongSetting:
    reason = wrong.reason.removesuffix(wrong.expected) + expected
    return wrong._replace(found=found, expected=expected, reason=reason, remedy=remedy)


def _pfc(scene: Scene, wrong: WrongSetting, own: LosslessClass, _: bool) -> WrongSetting | None:
    far, wanted = scene.peer(wrong.place), numbers_in(wrong.expected)
    # A switch port is rightly set for whatever is cabled to it.
    suits_its_host = own.is_switch and far != NONE and scene.fabric.setting_text(far, "pfc") == wrong.found
    if suits_its_host and wrong.basis is not Basis.CONFIG:
        return None
    return wrong._replace(remedy=in_turn(own.pfc_steps(wanted)))


def _peer_pfc(scene: Scene, wrong: WrongSetting, own: LosslessClass, _: bool) -> WrongSetting | None:
    far = scene.peer(wrong.place)
    if far != NONE and scene.fabric.setting_text(far, "pfc"):  # the switch speaks for itself
        return None
    return wrong._replace(
        remedy=at_the_switch(f"set the lossless priorities to {numbers_text(numbers_in(wrong.expected))}")
    )


def at_the_switch(change: str) -> str:
    return f"find the switch port with `lldpctl {{netdev}}`, and there {change}"


def _trust(scene: Scene, wrong: WrongSetting, own: LosslessClass, has_wrong_pfc: bool) -> WrongSetting | None:
    return None if own.pfc == frozenset() and not has_wrong_pfc else wrong


def _dscp_map(scene: Scene, wrong: WrongSetting, own: LosslessClass, has_wrong_pfc: bool) -> WrongSetting | None:
    found, usual = map_in(wrong.found), map_in(wrong.expected)
    if wrong.basis is Basis.CONFIG or (own.dscp is None and own.pfc is None):
        matter = set(DSCPS)
    elif own.dscp is None:  # one DSCP more in a lossless priority harms nobody
        matter = {dscp for dscp, priority in usual.items() if priority in (own.pfc or ())}
    else:
        matter = {own.dscp}
    right = {dscp: usual[dscp] for dscp in sorted(matter & found.keys() & usual.keys()) if usual[dscp] != found[dscp]}
    if not right:
        return None
    return _narrowed(
        wrong, map_text({dscp: found[dscp] for dscp in right}), map_text(right), in_turn(own.map_steps(right))
    )


def _traffic_class(scene: Scene, wrong: WrongSetting, own: LosslessClass, _: bool) -> WrongSetting | None:
    is_overruled = own.class_setting == "traffic_class" != wrong.setting
    # Where nothing is forced, NCCL's own class may be the one that the others force.
    sent = own.dscp if wrong.found == OFF else dscp_of(wrong.found)
    return None if is_overruled or sent == dscp_of(wrong.expected) else wrong


def _ecn(scene: Scene, wrong: WrongSetting, own: LosslessClass, _: bool) -> WrongSetting | None:
    found, usual = map_in(wrong.found), map_in(wrong.expected)
    matter = {own.priorities[each] for each in own.dscps_in_use if each in own.priorities} or own.pfc or PRIORITIES
    if not (off := sorted(each for each in matter if found.get(each) == 0 and usual.get(each) == 1)):
        return None
    files = " ".join(f"/sys/class/net/{{netdev}}/ecn/roce_{end}/enable/{each}" for each in off for end in ("np", "rp"))
    return _narrowed(wrong, f"off for priority {numbers_text(off)}", "it on", f"echo 1 | tee {files}")


def _ecn_dscps(scene: Scene, wrong: WrongSetting, own: LosslessClass, _: bool) -> WrongSetting | None:
    lacking = numbers_in(wrong.expected) - numbers_in(wrong.found)
    return wrong._replace(remedy=marking_remedy(lacking)) if lacking else None


def marking_remedy(dscps: frozenset[int]) -> str:
    command = "sonic-db-cli CONFIG_DB hset 'QUEUE|'{port}'|QUEUE' wred_profile PROFILE"
    queue = f"the queue of DSCP {numbers_text(dscps)} on {{port}}"
    return f"give {queue} a profile that marks, which on SONiC is `{command}`"


def _global_pause(scene: Scene, wrong: WrongSetting, own: LosslessClass, has_wrong_pfc: bool) -> WrongSetting | None:
    return None if own.pfc and wrong.found == OFF else wrong  # PFC takes its place


_REVIEWS: dict[str, _Review] = {
    "pfc": _pfc,
    "peer_pfc": _peer_pfc,
    "trust": _trust,
    "dscp_map": _dscp_map,
    "traffic_class": _traffic_class,
    "nccl_traffic_class": _traffic_class,
    "rdma_cm_traffic_class": _traffic_class,
    "ecn": _ecn,
    "ecn_dscps": _ecn_dscps,
    "global_pause": _global_pause,
}
