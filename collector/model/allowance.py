"""What one request may spend on reading. The daemon's own work has no allowance, and is never cut short."""

from contextvars import ContextVar
from dataclasses import dataclass

from collector.model.errors import InputError

MOST_HELD_RECORDS = 1_000_000


class Abandoned(BaseException):
    """Nobody waits for the answer. Like a cancellation, it passes through code that handles errors."""


@dataclass(slots=True)
class Allowance:
    withdrawn: bool = False


ALLOWANCE: ContextVar[Allowance | None] = ContextVar("allowance", default=None)


def check_allowance(held_records: int = 0) -> None:
    """For the long loops of a query to call between their steps."""
    if (allowance := ALLOWANCE.get()) is None:
        return
    if allowance.withdrawn:
        raise Abandoned
    if held_records > MOST_HELD_RECORDS:
        raise InputError(
            f"that period has over {MOST_HELD_RECORDS:,} records of history, which is the limit of one query;"
            " ask for a shorter one"
        )
