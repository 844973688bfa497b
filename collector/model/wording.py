"""Counts and lists as messages give them."""

from collections.abc import Sequence


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("ch") else "s")


def some_of(names: Sequence[str], most: int, count: int | None = None) -> str:
    """The first few. `count` is how many there are, where `names` has been cut short already."""
    more = (len(names) if count is None else count) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def gpu_hours(hours: float) -> str:
    return (f"{hours:,.0f}" if hours >= 10 else f"{hours:.2g}") + " GPU-hours"
