"""One thing that speaks against the network."""

from collections.abc import Iterable
from dataclasses import dataclass

from collector.model.document import Document

Spell = tuple[float, float]
_ONE_SPELL_S = 300.0


@dataclass(slots=True, eq=False)
class JobFinding:
    seen: str
    doubt: str | None  # why it proves no harm, which may go without saying; None if it does
    device: str
    port: str | None
    alert_id: str | None = None
    spells: tuple[Spell, ...] = ()  # when it held, oldest first
    name: str = ""  # of an alert's fault, as a sentence would have it; only such a one is proved by a slowdown
    began_with_it: bool = False
    gpu_hours_lost: float | None = None

    @property
    def proves_harm(self) -> bool:
        return self.doubt is None

    @property
    def text(self) -> str:
        return f"{self.seen} {self.doubt or ''}".rstrip()

    def to_json(self) -> Document:
        """A `JobHarm` of the schema."""
        names = ("proves_harm", "text", "device", "port", "alert_id", "began_with_it", "gpu_hours_lost")
        return {name: getattr(self, name) for name in names}


def spells_of(times: Iterable[Spell]) -> tuple[Spell, ...]:
    """Those with little time between them are one."""
    spells: list[Spell] = []
    for since, until in sorted(times):
        if spells and since <= spells[-1][1] + _ONE_SPELL_S:
            spells[-1] = spells[-1][0], max(spells[-1][1], until)
        else:
            spells.append((since, until))
    return tuple(spells)
