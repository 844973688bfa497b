"""What a profile says of one leaf: its name in the catalogue, and how to read its value."""

import base64
import math
import re
import struct
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import Self

from pydantic import Field, field_validator, model_validator

from collector.model.catalogue import CATALOGUE, Nature
from collector.parsing.counters import COUNTER_TOP, parse_counter
from collector.parsing.documents import Section
from collector.parsing.names import MAX_DESCRIPTION_LENGTH, cleaned_label
from collector.sources.gnmi.paths import without_module

# Names beside the catalogue's. They describe a port, or join it to a module or to its other name.
TEXTS = frozenset(
    {"alias", "description", "module", "module_lanes", "module_serial"}
    | {"neighbor_device", "neighbor_port", "neighbor_port_description"}
)
# A bin known only by its upper boundary, `{bin}`. It starts where the port's next lower bin ends.
HISTOGRAM = "fec_histogram"
VARIABLE = re.compile(r"\{([a-z_]+)\}")


class Rule(Section):
    name: str
    scale: float = Field(1, gt=0)
    # Words to numbers; `*` is any other word.
    values: dict[str, float | None] = Field(default_factory=dict)
    # Added to the port's other `sum` leaves of this name: its queues, or unicast and multicast.
    sum: bool = False
    # An IEEE float in network byte order, which JSON carries in base64.
    binary: bool = False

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
        if self.nature is None and self.name not in TEXTS:
            raise ValueError(f"{self.name} is not a counter name")
        if self.sum and self.nature is not Nature.COUNTER:
            raise ValueError(f"{self.name} is not cumulative, so it cannot be a sum")
        return self

    @cached_property
    def nature(self) -> Nature | None:
        """None for text."""
        entry = CATALOGUE.get("fec_bin_0" if self.name == HISTOGRAM else VARIABLE.sub("0", self.name))
        return entry.nature if entry else None

    @cached_property
    def is_plain_counter(self) -> bool:
        return self.nature is Nature.COUNTER and self.scale == 1 and not self.values

    @cached_property
    def _exact_scale(self) -> Fraction:
        return Fraction(str(self.scale))

    def read(self, value: object) -> int | float | str | None:
        """None where the value is no reading, such as `N/A`."""
        if self.nature is None:
            return _text(value)
        if self.values and isinstance(value, str | bool):
            value = self.values.get(without_module(str(value)).strip().lower(), self.values.get("*", value))
        if self.nature is Nature.COUNTER:
            count = parse_counter(value)
            if count is not None and self.scale != 1:
                count = int(count * self._exact_scale)
            return count if count is not None and count < COUNTER_TOP else None
        with suppress(ValueError, OverflowError, struct.error):
            if self.binary and isinstance(value, str | bytes):
                packed = base64.b64decode(value) if isinstance(value, str) else value
                (value,) = struct.unpack(">f" if len(packed) == 4 else ">d", packed)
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
