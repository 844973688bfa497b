"""A fault of a kind that has one alert for each cause at a place."""

from dataclasses import dataclass

from collector.engine.analysis.fault import Fault


@dataclass(slots=True)
class CausedFault(Fault):
    cause: str | None = None


def cause_of(fault: Fault) -> str | None:
    return fault.cause if isinstance(fault, CausedFault) else None
