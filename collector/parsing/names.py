"""What may name a device, port, rack, fabric or module: printable text of a limited length."""

import unicodedata
from itertools import islice

from collector.model.errors import InputError
from collector.model.samples import MAX_NAME_LENGTH

MAX_DESCRIPTION_LENGTH = 256


def is_label(text: str) -> bool:
    """A label is like a name, but may be empty."""
    return len(text) <= MAX_NAME_LENGTH and text.isprintable()


def checked_label(text: str, what: str) -> str:
    if not is_label(text):
        raise InputError(f"{what} {text[:40]!r} must be printable and {MAX_NAME_LENGTH} characters at most")
    return text


def checked_name(text: str, what: str) -> str:
    """From a file, where editors differ in how they save an accented letter."""
    name = unicodedata.normalize("NFC", text.strip())
    if not name:
        raise InputError(f"{what} is empty")
    return checked_label(name, what)


def cleaned_label(text: str, limit: int = MAX_NAME_LENGTH) -> str:
    """From hardware, where one odd byte in a neighbour's name or a module's memory must not cost the whole device."""
    return "".join(islice(filter(str.isprintable, text.strip()), limit)).strip()
