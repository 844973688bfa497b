"""A measured value as JSON gives it."""

import math


def rounded(value: float, digits: int = 3) -> float | None:
    """To so many significant digits. None where it is not known."""
    return float(f"{value:.{digits}g}") if math.isfinite(value) else None
