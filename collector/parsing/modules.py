"""A module's make, as tools print it."""

from functools import lru_cache

from collector.model.samples import Make
from collector.parsing.names import cleaned_label

# "Invalid" is ethtool's word for a firmware version of all ones.
_NOT_GIVEN = frozenset(("n/a", "na", "none", "unknown", "invalid", "-"))


@lru_cache(maxsize=1024)  # a fleet has few makes, and its ports share one copy of each
def read_make(vendor: str, part_number: str, firmware: str) -> Make:
    labels = map(cleaned_label, (vendor, part_number, firmware))
    return Make(*("" if label.lower() in _NOT_GIVEN else label for label in labels))
