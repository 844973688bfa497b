"""A row of the catalogue of settings: what the setting is, how it is judged, and what mends it."""

from collections.abc import Callable, Mapping
from enum import Enum, Flag, StrEnum, auto
from typing import NamedTuple

from collector.model.gap_remedies import HOST_SETTINGS, GapRemedy
from collector.model.samples import MAX_NAME_LENGTH


class SettingScope(StrEnum):
    PORT = "port"
    DEVICE = "device"


class Alike(Flag):
    """What two things must share before their values are compared. They are always of one fabric."""

    NEVER = 0
    BOARD = auto()  # the adapter's model and PSID
    ROLE = auto()  # the host's GPUs and its fastest adapter, and the port's speed and link layer
    RAIL = auto()  # the adapter's position among its host's like adapters, whatever they are called
    PLATFORM = auto()  # bare metal, or a virtual machine
    SWITCH = auto()  # a switch's port is compared too, with those beside it of that speed and towards that tier
    ADAPTER = BOARD | ROLE | RAIL | PLATFORM
    HOST = ROLE | PLATFORM


class FarEnd(Enum):
    ANY = auto()
    SAME = auto()
    PASSES = auto()  # a size, of which a switch must allow what its far end sends


class Effect(Flag):
    """What a wrong value does to traffic, and so which other alerts it explains. It holds for the row's whole cause."""

    NONE = 0
    LOSES_PACKETS = auto()
    BREAKS_LOSSLESS_CLASS = auto()
    THROUGH_THE_CPU = auto()  # a GPU's traffic takes the slow way, so its adapter pauses the switch
    LOSSY = LOSES_PACKETS | BREAKS_LOSSLESS_CLASS


class SettingSpec(NamedTuple):
    """A remedy is a command, or words with commands in backticks. Its fields are quoted for a shell: {value}, {port},
    {adapter} (mlx5_0 of mlx5_0/1), and any setting of that port by name, such as {netdev}.
    """

    title: str  # within a sentence
    type: type[int] | type[str]
    scope: SettingScope
    cause: str = ""  # of the `misconfigured` alert. Without one the setting is context, and is never judged.
    remedy: str = ""  # on a host
    # For a size, of which only too little is a fault: the values at which it begins to make a difference.
    steps: tuple[int, ...] = ()
    switch_remedy: str = ""
    infiniband_remedy: str = ""  # where an InfiniBand adapter's is not `remedy`
    as_argument: Callable[[str], str] = str  # from a value to the {value} of a host's remedy
    alike: Alike = Alike.ADAPTER
    far_end: FarEnd = FarEnd.ANY
    wrong: Mapping[str, str] = {}  # the values that are wrong in themselves, each with the right one
    never_expected: tuple[str, ...] = ()  # a majority that has one of these puts nobody in the wrong
    only_on: Mapping[str, str] = {}  # it is not judged where one of these settings is known to have another value
    is_version: bool = False  # a fleet changes it host by host
    is_of_the_link: bool = False  # a host whose like adapters all differ, and are up, is on another fabric
    follows: str = ""  # the setting from which it results; where that one is judged, this one is not
    told_by: tuple[str, ...] = ()  # where one of these is stated, this one's absence is an answer too
    alternatives: tuple[str, ...] = ()  # where one of these is stated, `coverage` does not miss this one
    effect: Effect = Effect.NONE
    slows_jobs: bool = True  # or stops them. Then a host with the wrong value fails `check`.
    read_with: GapRemedy = HOST_SETTINGS  # what `coverage` advises for a host that has not stated it
    former: str = ""  # the setting that keeps its value, where later saved output gives another
    is_optional: bool = False  # healthy devices may have no such setting, so `coverage` does not miss it
    longest: int = MAX_NAME_LENGTH  # characters, of a text
