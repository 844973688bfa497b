"""The past, as the steps that an engine takes through it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from collector.model.samples import Report

# Told the stage, and the share of it that is done.
Progress: TypeAlias = Callable[[str, float], None]


class Step(NamedTuple):
    reports: list[Report]
    now: float
    # Devices whose recording stopped before this step: nothing is expected of them until they report again.
    unrecorded: Sequence[str] = ()
