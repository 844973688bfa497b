"""How one of a source's values becomes one of ours. Rules are data, and users can add their own."""

import math
import re
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import ClassVar, Self

from pydantic import Field, field_validator, model_validator

from collector.model.catalogue import CATALOGUE, Nature
from collector.model.samples import MAKE_FIELDS, Column
from collector.parsing.counters import COUNTER_TOP, parse_counter
from collector.parsing.documents import Section
from collector.parsing.names import MAX_DESCRIPTION_LENGTH, cleaned_label

VARIABLE = re.compile(r"\{([a-z_]+)\}")


class Rule(Section):
    """`name` is from the catalogue, and may hold a variable such as {lane}. A bare name stands for a whole rule."""

    name: str
    scale: float = Field(1, gt=0)
    # Words, or the source's own codes, to numbers; `*` is any other.
    values: dict[str, float | None] = Field(default_factory=dict)
    # Added to the port's other `sum` values of this name: its queues, or unicast and multicast.
    sum: bool = False
    # The bits of the source's counter, and whether it sticks at its top or wraps.
    width: int = Field(0, ge=0, le=64)
    saturates: bool = False

    # Names beside the catalogue's, whose values are text that describes a port.
    texts: ClassVar[frozenset[str]] = frozenset(
        {"description", "module_serial", *MAKE_FIELDS, "neighbor_device", "neighbor_port"}
    )

    @model_validator(mode="before")
    @classmethod
    def _from_bare_name(cls, given: object) -> object:
        return {"name": given} if isinstance(given, str) else given

    @field_validator("values")
    @classmethod
    def _fold_case(cls, values: dict[str, float | None]) -> dict[str, float | None]:
        return {word.lower(): number for word, number in values.items()}

    @model_validator(mode="after")
    def _is_known(self) -> Self:
        if self.nature is None and self.name not in self.texts:
            raise ValueError(f"{self.name} is not a counter name")
        if self.sum and self.nature is not Nature.COUNTER:
            raise ValueError(f"{self.name} is not cumulative, so it cannot be a sum")
        if self.saturates and not self.width:
            raise ValueError(f"{self.name} saturates, so it needs a width")
        return self

    @cached_property
    def nature(self) -> Nature | None:
        """None for text."""
        entry = CATALOGUE.get(VARIABLE.sub("0", self.name))
        return entry.nature if entry else None

    @cached_property
    def _exact_scale(self) -> Fraction:
        return Fraction(str(self.scale))

    def column(self, **variables: object) -> Column:
        return Column(self.name.format_map(variables), self.width, self.saturates)

    def read(self, value: object) -> int | float | str | None:
        """None where the value is no reading, such as `N/A`."""
        if self.nature is None:
            return _text(value)
        if self.values and isinstance(value, str | bool):
            value = self.values.get(str(value).strip().lower(), self.values.get("*", value))
        if self.nature is Nature.COUNTER:
            count = parse_counter(value)
            if count is not None and self.scale != 1:
                count = int(count * self._exact_scale)
            return count if count is not None and count < COUNTER_TOP else None
        with suppress(ValueError, OverflowError):
            if isinstance(value, int | float | str) and math.isfinite(real := float(value) * self.scale):
                return real
        return None


def _text(value: object) -> str | None:
    if isinstance(value, list):
        value = " ".join(str(item) for item in value[:64] if isinstance(item, int | str))
    if not isinstance(value, str | int):
        return None
    text = cleaned_label(str(value), MAX_DESCRIPTION_LENGTH)
    return "" if text == "N/A" else text
