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
    """Counters do not say which path lost a packet, so a fault that can lose any explains every NIC's."""
    findings = scene.findings(KIND)
    if not findings:
        return faults
    senders, joined = np.array(list(findings)), []
    for fault in faults:
        if can_lose_packets(scene, fault, downs_links):
            account = partial(_account, scene, fault.account)
            fault = replace(fault, account=account, explains={**fault.explains, KIND: senders.copy})
        joined.append(fault)
    return joined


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
