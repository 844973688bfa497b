"""What the checks of a port give, and the words that they share."""

from collections.abc import Iterator
from enum import IntEnum
from typing import TypeAlias

from collector.model.catalogue import LANES
from collector.parsing.times import duration
from collector.sources.common.readings import PortReading

LIFETIME = "a lifetime total cannot prove a present fault: read it again later, and see whether it rises"


class Verdict(IntEnum):
    """The gravest finding is the port's verdict."""

    OK = 0
    UNKNOWN = 1
    SUSPECT = 2
    BAD = 3


Findings: TypeAlias = Iterator[tuple[Verdict, str]]


def by_lane(reading: PortReading, name: str) -> dict[int, float]:
    return {lane: reading.values[key] for lane in LANES if (key := f"{name}_lane{lane}") in reading.values}


def between_readings(reading: PortReading) -> str:
    return "between two readings" + (f" {duration(reading.seconds_between)} apart" if reading.seconds_between else "")
