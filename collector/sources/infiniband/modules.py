"""What NVIDIA's tools say of a port's module and bit errors, and the placeholders that they write for no reading."""

import re

from collector.model.catalogue import Medium
from collector.parsing.infiniband import Values
from collector.sources.common.readings import NO_ERRORS_BER, real


def medium(cable_type: str) -> Values:
    text = cable_type.lower()
    if re.search(r"vcsel|\d nm|optic|\b(dfb|eml)\b", text):
        return {"medium": int(Medium.OPTICAL)}
    if "copper" not in text:
        return {}
    is_active = re.search(r"active|(?<!un)equalize", text) and "passive" not in text
    return {"medium": int(Medium.ACTIVE_COPPER if is_active else Medium.COPPER)}


def temperature(name: str, text: str) -> Values:
    """A cable without a sensor reads `0C`."""
    celsius = real(text)
    return {name: celsius} if celsius and -60 < celsius < 200 else {}


def error_ratio(name: str, ratio: float | None) -> Values:
    """No link with FEC is free of raw errors, so there the floor means that nothing was measured."""
    if ratio is None or not 0 <= ratio <= 1 or (ratio < NO_ERRORS_BER and name == "pre_fec_ber"):
        return {}
    return {name: ratio if ratio >= NO_ERRORS_BER else 0.0}
