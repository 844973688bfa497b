"""What a profile says of one leaf, beyond what any source's rule does."""

import base64
import re
import struct
from functools import cached_property

from pydantic import field_validator

from collector.model.catalogue import Nature
from collector.sources.common import mapping
from collector.sources.common.mapping import VARIABLE
from collector.sources.common.switch_qos import MAP_FIELDS, PORT_FIELDS
from collector.sources.gnmi.paths import without_module

# A bin known only by its upper boundary, `{bin}`. It starts where the port's next lower bin ends.
HISTOGRAM = "fec_histogram"
_LONGEST_WORD = 64


class LeafRule(mapping.Rule):
    # An IEEE float in network byte order, which JSON carries in base64.
    binary: bool = False
    # Where the whole value matches, its first group stands for it.
    extract: re.Pattern[str] | None = None
    # The value is a list with commas, and its length is wanted.
    count: bool = False
    # What else the same leaf tells.
    also: tuple["LeafRule", ...] = ()

    # These join a port to a module, or to its other name. The last are for its settings.
    texts = mapping.Rule.texts | {
        *("alias", "neighbor_port_description"),
        *("module", "module_lanes", "module_lane_count", "cage", "subport"),
        *PORT_FIELDS,
        *MAP_FIELDS,
    }

    @field_validator("extract")
    @classmethod
    def _has_a_group(cls, pattern: re.Pattern[str] | None) -> re.Pattern[str] | None:
        if pattern and not pattern.groups:
            raise ValueError("needs a group in brackets")
        return pattern

    @property
    def step(self) -> str:
        """Under which a rule of `also` stands below its leaf. No path element holds a slash."""
        return f"/{VARIABLE.sub('', self.name)}"

    @cached_property
    def nature(self) -> Nature | None:
        return Nature.COUNTER if self.name == HISTOGRAM else super().nature

    @cached_property
    def is_plain_counter(self) -> bool:
        return (
            self.nature is Nature.COUNTER
            and self.scale == 1
            and not (self.values or self.extract or self.count or self.also)
        )

    def read(self, value: object) -> int | float | str | None:
        if self.binary and isinstance(value, str | bytes):
            try:
                packed = base64.b64decode(value) if isinstance(value, str) else value
                (value,) = struct.unpack(">f" if len(packed) == 4 else ">d", packed)
            except (ValueError, struct.error):
                return None
        elif (self.values or self.extract) and isinstance(value, str):
            value = without_module(value)
        if self.extract and isinstance(value, str | int | float):
            found = self.extract.fullmatch(str(value).strip()[:_LONGEST_WORD])
            value = found[1] if found else value
        if self.count:
            items = str(value).split(",")
            value = len(items) if all(item.strip().isdecimal() for item in items) else None
        return super().read(value)
