"""The fabric side's repairs."""

from collections.abc import Iterable

from collector.alerting.ledger import Ledger
from collector.engine.diagnoser import Diagnoser
from collector.model.repairs import Repair
from collector.service.repairs.records import read_repairs
from collector.service.runtime import Runtime
from collector.topology.names import NameIndex


class Repairs:
    def __init__(self, runtime: Runtime, ledger: Ledger, diagnoser: Diagnoser) -> None:
        self._runtime, self._ledger, self._diagnoser = runtime, ledger, diagnoser

    def of(self, devices: Iterable[str] | None = None, since: float = 0) -> list[Repair]:
        """Those done at `since` or later with either end on one of `devices`, oldest first. It blocks."""
        repairs = [repair for repair in read_repairs(self._ledger.records("repair")) if repair.at >= since]
        if devices is None:
            return repairs
        wanted = NameIndex[str]()
        for name in devices:
            wanted.add(name, name)
        return [repair for repair in repairs if any(wanted.candidates(end.device) for end in repair.ends)]
