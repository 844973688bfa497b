"""The one view of a fabric on which every answer is worked out."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from collector.alerting.ledger import Ledger
from collector.engine.diagnoser import Diagnoser
from collector.engine.fabric.scene import Scene
from collector.store.history.history import History
from collector.store.repairs import RepairIndex

DEVICES_AT_A_TIME = 128  # to read in one look
_Result = TypeVar("_Result")


class Look(Protocol):
    def __call__(self, read: Callable[[Scene], _Result], /) -> _Result: ...


class FabricView:
    """Its parts block, so the daemon asks outside its event loop. Past setups and modules are in the ledger.

    `look` runs a function on the present scene while the engine waits, so that must be quick, and return copies. Only
    it may read `diagnoser`.
    """

    def __init__(
        self, diagnoser: Diagnoser, look: Look, ledger: Ledger, history: History, clock: Callable[[], float]
    ) -> None:
        self.diagnoser, self.look, self.ledger, self.history, self.clock = diagnoser, look, ledger, history, clock
        self.repairs = RepairIndex(ledger.records, ledger.revision)
