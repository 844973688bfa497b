"""A module's make and medium, as tools print it."""

import re
from functools import lru_cache

from collector.model.catalogue import Medium
from collector.model.samples import Make
from collector.parsing.names import cleaned_label

# "Invalid" is ethtool's word for a firmware version of all ones.
_NOT_GIVEN = frozenset(("n/a", "na", "none", "unknown", "invalid", "-"))


@lru_cache(maxsize=1024)  # a fleet has few makes, and its ports share one copy of each
def read_make(vendor: str, part_number: str, firmware: str) -> Make:
    labels = map(cleaned_label, (vendor, part_number, firmware))
    return Make(*("" if label.lower() in _NOT_GIVEN else label for label in labels))


def read_medium(technology: str) -> dict[str, float]:
    """From the words of SFF-8636 and CMIS, such as `850 nm VCSEL` or `Copper cable unequalized`."""
    text = technology.lower()
    if re.search(r"vcsel|[0-9]{3}(\.[0-9]{1,3})? ?nm|optic|\b(dfb|eml)\b", text):
        return {"medium": Medium.OPTICAL.value}
    if "copper" not in text:
        return {}
    is_active = re.search("active|limiting|(?<!un)equalize", text) and "passive" not in text
    return {"medium": (Medium.ACTIVE_COPPER if is_active else Medium.COPPER).value}
