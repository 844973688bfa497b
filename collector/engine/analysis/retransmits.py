"""Retransmissions are how a job feels a fault, wherever on its paths that is. Here they join the fault's account."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from collector.engine.analysis.fault import Account, Fault
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Ints

KIND = "retransmissions"
# Traffic is routed around a dead link, and a warning loses no packets, so these explain only what begins with them.
_ONSET_S, _ONSET_SAMPLES = 600.0, 5
_TIMEOUTS_PER_ERROR = 10.0  # one bad codeword can spoil several small packets


def with_retransmissions(scene: Scene, faults: list[Fault], downs_links: bool) -> list[Fault]:
    """Counters do not say which path lost a packet, so a fault that goes on losing any explains every NIC's.

    What is lost while routes converge after a link has dropped is left out by the detector itself.
    """
    findings = scene.findings(KIND)
    if not findings:
        return faults
    joined = []
    for fault in faults:
        if can_lose_packets(scene, fault, downs_links):
            explained = {} if downs_links else {KIND: partial(_senders_hurt_by, scene, fault)}
            account = partial(_account, scene, fault.account)
            fault = replace(fault, account=account, explains={**fault.explains, **explained})
        joined.append(fault)
    return joined


def _senders_hurt_by(scene: Scene, fault: Fault) -> Ints:
    """Not those that time out far more often than it loses anything."""
    most_per_s = _TIMEOUTS_PER_ERROR * fault.loses_per_s
    findings = scene.findings(KIND)
    return np.array(
        [row for row, each in findings.items() if not each.evidence.get("timeouts_per_s", 0) > most_per_s], np.intp
    )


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
