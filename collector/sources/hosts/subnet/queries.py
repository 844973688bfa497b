"""Asks the subnet manager whether it lives, since its ports stay Active when it dies.

Every host of a subnet may do so. Each sends one query in five minutes, through its ports in turn, and one a minute
while a manager does not answer.
"""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from collector.model.device_settings.subnet import ManagerState
from collector.parsing.sminfo import ManagerAnswer, sminfo_answers, went_unanswered
from collector.sources.common.programs import ToolError, Tools
from collector.sources.hosts.sysfs import Nic

_TURN_S, _RETRY_S = 300.0, 50.0
_NEEDS = "whether the subnet manager answers, which needs infiniband-diags and access to /dev/infiniband/umad*"


@dataclass(slots=True)
class _PortQuery:
    manager_lid: str
    asked_at: float = -math.inf
    answer: ManagerAnswer | None = None

    @property
    def lacks_master(self) -> bool:
        return self.answer is not None and self.answer.state is not ManagerState.MASTER


class ManagerQueries:
    def __init__(self, is_paced: bool = True, clock: Callable[[], float] = time.monotonic) -> None:
        """Without `is_paced`, every port asks at each call."""
        self.problem = ""
        self._is_paced, self._clock = is_paced, clock
        self._ports: dict[Nic, _PortQuery] = {}
        self._turn_at = self._asked_at = -math.inf

    def answers(self, tools: Tools, manager_lids: Mapping[Nic, str]) -> dict[Nic, ManagerAnswer]:
        """The latest answer of each port's present manager, where it has been asked."""
        kept = {nic: each for nic, each in self._ports.items() if each.manager_lid == manager_lids.get(nic)}
        self._ports = {nic: kept.get(nic) or _PortQuery(lid) for nic, lid in manager_lids.items()}
        for nic in self._due(now := self._clock()):
            query = self._ports[nic]
            query.asked_at = self._asked_at = now
            try:
                answer, self.problem = _ask(tools, nic, query.answer), ""
            except ToolError as error:
                answer, self.problem = None, f"{_NEEDS}: {str(error).rpartition('] ')[2]}"
            has_recovered, query.answer = query.lacks_master, answer
            if has_recovered and not query.lacks_master:  # the others that missed it would wait long for their turn
                for other in self._ports.values():
                    if other.lacks_master and other.manager_lid == query.manager_lid:
                        other.answer, other.asked_at = None, -math.inf
        return {nic: each.answer for nic, each in self._ports.items() if each.answer}

    def _due(self, now: float) -> list[Nic]:
        waiting = sorted(self._ports, key=lambda nic: self._ports[nic].asked_at)
        if not self._is_paced:
            return waiting
        if now - self._asked_at < _RETRY_S:
            return []
        if now - self._turn_at >= _TURN_S:
            self._turn_at = now
            return waiting[:1]
        return [nic for nic in waiting if self._ports[nic].lacks_master][:1]


def _ask(tools: Tools, nic: Nic, before: ManagerAnswer | None) -> ManagerAnswer:
    sminfo, saquery = tools.find("sminfo"), tools.find("saquery")
    if not (sminfo and saquery and nic.rdma_port):
        raise ToolError("sminfo or saquery is not installed")
    # Only options: given two plain arguments, sminfo sets the manager's state.
    through = (f"--Ca={nic.rdma_device}", f"--Port={nic.rdma_port.name}")
    try:
        if answers := sminfo_answers(tools.run(sminfo, *through)):
            return answers[0]
        raise ToolError("the output of sminfo was not understood")
    except ToolError as error:
        if not went_unanswered(str(error)):
            raise
    # An M_Key or an adapter's firewall stops sminfo's packets, but not those to the master's administration service.
    try:
        tools.run(saquery, *through, "-c")
    except ToolError:
        return ManagerAnswer(ManagerState.SILENT, guid=before.guid if before else "")
    return ManagerAnswer(ManagerState.MASTER, guid=before.guid if before else "")
