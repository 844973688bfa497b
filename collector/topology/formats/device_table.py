"""A table that says what each device is: SONiC's devices file, or the Nodes sheet of a P2P workbook."""

from collector.model.catalogue import Role
from collector.parsing.tables import Header, column_key, find_header, is_filler, split_line
from collector.topology.cabling import Cabling
from collector.topology.formats.role_words import role_from_word

_NAME, _TYPE = ("hostname", "name", "nodename"), "type"
_SWITCHES = ("switch", "devsonic", "fanoutleaf", "fanoutleafsonic", "fanoutroot")


def header_of(lines: list[str]) -> Header | None:
    return find_header(lines, _is_header)


def read(lines: list[str], header: Header) -> list[tuple[str, str]]:
    """Each device's name and type."""
    keys = list(map(column_key, header.names))
    name, kind = next(at for at, key in enumerate(keys) if key in _NAME), keys.index(_TYPE)
    rows = (split_line(line, header.separator) for line in lines[header.line :] if not is_filler(line))
    return [(row[name], row[kind]) for row in rows if len(row) > max(name, kind) and row[name]]


def hint_type(cabling: Cabling, device: str, word: str) -> None:
    role = role_from_word(word)
    cabling.hint(device, role, forwards=column_key(word) in _SWITCHES or role not in (None, Role.HOST))


def _is_header(titles: list[str]) -> int:
    keys = set(map(column_key, titles))
    return _TYPE in keys and not keys.isdisjoint(_NAME) and not any("port" in key for key in keys)
