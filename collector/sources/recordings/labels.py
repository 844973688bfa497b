"""The text columns of a recording, which carry what a stream says in its declaration and its facts."""

import re
import shlex
from collections.abc import Iterable
from functools import lru_cache

from collector.model.catalogue import CATALOGUE, Domain, Role
from collector.model.errors import InputError
from collector.model.samples import MAKE_FIELDS, MAX_DEVICE_ALIASES, MAX_PORT_ALIASES, Column, Declaration, Port
from collector.parsing.names import MAX_DESCRIPTION_LENGTH, checked_name
from collector.parsing.tables import NOT_REPORTED, parse_choice
from collector.sources.recordings.facts import FACT_LABELS, parse_fact

VERSION_KEY, VERSION = b"fabricwatch.recording.version", b"1"
PORT_LABELS = (
    *("module_serial", "neighbor_device", "neighbor_port", "description", "domain", "port_aliases"),
    *MAKE_FIELDS,
)
DEVICE_LABELS = ("boot_id", "fabric", "role", "rack", "counter_widths", "device_aliases")
# Two sources of one device have different totals, so their rows are kept apart.
SOURCE = "read_by"
LABELS = (*PORT_LABELS, *DEVICE_LABELS, SOURCE, *FACT_LABELS)
_MOST_ALIASES = {"port_aliases": MAX_PORT_ALIASES, "device_aliases": MAX_DEVICE_ALIASES}
# An empty cell leaves a label as it was, so taking one away needs a word.
CLEARED = "none"
_WIDTH = re.compile(r"(\w+):([1-9][0-9]?):(wrap|saturate)")


def port_labels(port: Port) -> tuple[str, ...]:
    return (
        port.module_serial,
        *(port.neighbor or ("", "")),
        port.description,
        port.domain or "",
        shlex.join(port.aliases),
        *port.make,
    )


def device_labels(declaration: Declaration) -> tuple[str, ...]:
    widths, aliases = _format_widths(declaration.columns), shlex.join(declaration.aliases)
    return (declaration.boot_id, declaration.fabric, declaration.role or "", declaration.rack, widths, aliases)


def parse_label(name: str, text: str) -> str | None:
    """None where the cell says nothing, and "" where it takes the label away."""
    word = text.strip().lower()
    if word in NOT_REPORTED:
        return "" if word == CLEARED else None
    if name in FACT_LABELS:
        return parse_fact(name, text.strip())
    if name == "description":
        return text.strip()[:MAX_DESCRIPTION_LENGTH]
    if name == "counter_widths":
        return _format_widths(parse_widths(word))
    if name in _MOST_ALIASES:
        if len(parse_aliases(text)) > _MOST_ALIASES[name]:
            raise InputError(f"past the limit of {_MOST_ALIASES[name]} aliases")
        return text
    if name == "role":
        return parse_choice(Role, text, name)
    return parse_choice(Domain, text, name) if name == "domain" else checked_name(text, name)


@lru_cache(maxsize=1024)
def parse_aliases(text: str) -> tuple[str, ...]:
    """Separated by spaces, and quoted as in a shell."""
    try:
        words = shlex.split(text)
    except ValueError:
        raise InputError(f"the aliases {text[:60]!r} have a quote that is never closed") from None
    return tuple(checked_name(word, "an alias") for word in words)


@lru_cache(maxsize=256)
def parse_widths(text: str) -> tuple[Column, ...]:
    columns = []
    for word in text.split():
        parts = _WIDTH.fullmatch(word)
        if not parts or parts[1] not in CATALOGUE or int(parts[2]) > 64:
            raise InputError(f"counter_widths {word[:60]!r} is not COUNTER:BITS:wrap or COUNTER:BITS:saturate")
        columns.append(Column(parts[1], int(parts[2]), parts[3] == "saturate"))
    return tuple(columns)


def _format_widths(columns: Iterable[Column]) -> str:
    return " ".join(f"{name}:{width}:{'saturate' if sticks else 'wrap'}" for name, width, sticks in columns if width)
