"""Retransmissions are how a job feels a fault, wherever on its paths that is. Here they join the fault's account."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from collector.engine.analysis.fault import Account, Fault
from collector.engine.fabric.scene import Scene

KIND = "retransmissions"
# Traffic is routed around a dead link, and a warning loses no packets, so these explain only what begins with them.
_ONSET_S, _ONSET_SAMPLES = 600.0, 5


def with_retransmissions(scene: Scene, faults: list[Fault], downs_links: bool) -> list[Fault]:
    """Counters do not say which path lost a packet, so a fault that goes on losing any explains every NIC's.

    What is lost while routes converge after a link has dropped is left out by the detector itself.
    """
    findings = scene.findings(KIND)
    if not findings:
        return faults
    senders, joined = np.array(list(findings)), []
    for fault in faults:
        if can_lose_packets(scene, fault, downs_links):
            explained = {} if downs_links or _has_lost_nothing(scene, fault) else {KIND: senders.copy}
            account = partial(_account, scene, fault.account)
            fault = replace(fault, account=account, explains={**fault.explains, **explained})
        joined.append(fault)
    return joined


def _has_lost_nothing(scene: Scene, fault: Fault) -> bool:
    """A warning at a port that counts no loss, and that holds no traffic up."""
    if fault.critical or fault.returns_within_s or fault.place < 0 or "latency" in fault.explains:
        return False
    return scene.value("error_rate", fault.place) == 0 and not scene.value("discard_rate", fault.place) > 0


def can_lose_packets(scene: Scene, fault: Fault, downs_links: bool) -> bool:
    began_lately = scene.time - fault.since <= max(_ONSET_S, _ONSET_SAMPLES * scene.interval(fault.place))
    return began_lately or fault.returns_within_s > 0 or (fault.critical and not downs_links)


def retransmit_evidence(scene: Scene) -> dict[str, float]:
    findings = scene.findings(KIND).values()
    rate = sum(finding.evidence["retransmits_per_s"] for finding in findings)
    return {"retransmitting_ports": len(findings), "retransmits_per_s": rate}


def _account(scene: Scene, own_account: Callable[[], Account]) -> Account:
    account = own_account()
    return replace(account, evidence=retransmit_evidence(scene) | account.evidence)
