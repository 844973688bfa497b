"""A cumulative counter's value: a whole number of 64 bits. Never through a float, which loses digits past 2^53."""

from decimal import Decimal

from collector.model.errors import InputError

COUNTER_TOP = 2**64


def parse_counter(value: object) -> int | None:
    """As a device or a tool gives it. None where it is no counter, such as `N/A` or -1."""
    if isinstance(value, str):
        digits = value.strip().removesuffix(".0")
        value = int(digits) if digits.isdecimal() and len(digits) <= 20 else None
    elif isinstance(value, float) and value.is_integer() and value < 2**53:
        value = int(value)
    return value if type(value) is int and 0 <= value < COUNTER_TOP else None


def checked_counter(number: Decimal, cell: str) -> int:
    """As a spreadsheet's cell spells it. A person can mend that, so what is no counter is an error."""
    if number.as_tuple().exponent == -3 and 1 <= number < 1000:
        raise InputError(f"{cell!r} is ambiguous: a counter is a whole number, written without a thousands point")
    if not 0 <= number < COUNTER_TOP or number != int(number):
        raise InputError(f"{cell[:40]!r} is not a counter: a whole number from 0 to 2^64 - 1")
    return int(number)
