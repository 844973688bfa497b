"""What a profile says of one leaf, beyond what any source's rule does."""

import base64
import struct
from functools import cached_property

from collector.model.catalogue import Nature
from collector.sources import mapping
from collector.sources.gnmi.paths import without_module

# A bin known only by its upper boundary, `{bin}`. It starts where the port's next lower bin ends.
HISTOGRAM = "fec_histogram"


class Rule(mapping.Rule):
    # An IEEE float in network byte order, which JSON carries in base64.
    binary: bool = False

    # These join a port to a module, or to its other name.
    texts = mapping.Rule.texts | {"alias", "module", "module_lanes", "neighbor_port_description"}

    @cached_property
    def nature(self) -> Nature | None:
        return Nature.COUNTER if self.name == HISTOGRAM else super().nature

    @cached_property
    def is_plain_counter(self) -> bool:
        return self.nature is Nature.COUNTER and self.scale == 1 and not self.values

    def read(self, value: object) -> int | float | str | None:
        if self.binary and isinstance(value, str | bytes):
            try:
                packed = base64.b64decode(value) if isinstance(value, str) else value
                (value,) = struct.unpack(">f" if len(packed) == 4 else ">d", packed)
            except (ValueError, struct.error):
                return None
        elif self.values and isinstance(value, str):
            value = without_module(value)
        return super().read(value)
