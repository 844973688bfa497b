"""What NVIDIA's tools say of a port's module and bit errors, and the placeholders that they write for no reading."""

from collector.parsing.infiniband import Values
from collector.sources.common.readings import NO_ERRORS_BER, real


def temperature(name: str, text: str) -> Values:
    """A cable without a sensor reads `0C`."""
    celsius = real(text)
    return {name: celsius} if celsius and -60 < celsius < 200 else {}


def error_ratio(name: str, ratio: float | None) -> Values:
    """No link with FEC is free of raw errors, so there the floor means that nothing was measured."""
    if ratio is None or not 0 <= ratio <= 1 or (ratio < NO_ERRORS_BER and name == "pre_fec_ber"):
        return {}
    return {name: ratio if ratio >= NO_ERRORS_BER else 0.0}
