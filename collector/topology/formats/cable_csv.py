"""One row per cable, under our own column names, a cabling sheet's, a vendor's or NetBox's."""

import csv
import difflib
import logging
import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from collector.model.catalogue import Domain, Role
from collector.model.errors import InputError
from collector.model.samples import Endpoint
from collector.model.wording import plural, some_of
from collector.parsing.names import checked_name, cleaned_label
from collector.parsing.tables import (
    NOT_REPORTED,
    THOUSANDS_POINT,
    Header,
    column_key,
    find_header,
    is_filler,
    parse_choice,
    parse_number,
)
from collector.topology.cabling import Cabling, PortOnTwoCablesError
from collector.topology.formats import netbox, sheet_ports
from collector.topology.formats.device_table import hint_type
from collector.topology.formats.dialects import OURS, SheetDialect, dialect_of, names_in
from collector.topology.formats.headings import OTHER_NAMES
from collector.topology.names import device_key

log = logging.getLogger(__name__)

_REQUIRED = ("device", "port", "peer_device", "peer_port")
_OF_NEAR_END = ("role", "rack", "height", "label")
_OF_FAR_END = ("peer_role", "peer_rack", "peer_height", "peer_label")
_COLUMNS = (*_REQUIRED, *_OF_NEAR_END, *_OF_FAR_END, "speed_gbps", "domain", "length_m")
_OF_VENDORS = ("type", "peer_type", "link_type")
_NO_DATA = re.compile(r"power|console|serial", re.IGNORECASE)
_MOST_ROWS_NAMED = 10
_near_cells, _far_cells = itemgetter(*_OF_NEAR_END), itemgetter(*_OF_FAR_END)
_NAMES = {column_key(name): name for name in _COLUMNS}
_UNIT = r"(?:r?u ?)?(\d{1,2}(?:[.,]\d{1,2})?)(?: ?r?u)?"
_HEIGHT = re.compile(rf"{_UNIT}(?: ?[-\N{{EN DASH}}] ?{_UNIT})?", re.IGNORECASE | re.ASCII)


class _CableRow(NamedTuple):
    source: str
    number: int
    cells: dict[str, str]  # by our names
    dialect: SheetDialect


def header_of(lines: list[str]) -> Header | None:
    header = find_header(lines, _count_known)
    return header if header and _count_known(header.names) > 1 else None


def names_ends(header: Header) -> bool:
    """Other tables of a workbook may have a rack and a unit, too."""
    ours = zip(names_in(dialect_of(header.names), header.names), map(column_key, header.names), strict=True)
    named = {name or _known_names(_is_netbox(header.names)).get(key) or OTHER_NAMES.get(key) for name, key in ours}
    return len(named.intersection(_REQUIRED)) > 1 and not named.isdisjoint(("peer_device", "peer_port"))


class CableSheets:
    """Call `finish` after the last one, since any sheet may show that a device of another is a switch."""

    def __init__(self, cabling: Cabling) -> None:
        self._cabling = cabling
        self._of_numbered_adapters: list[_CableRow] = []

    def read(self, lines: list[str], header: Header, source: str) -> None:
        rows = _rows(lines, header, source)
        if dialect_of(header.names).numbers_adapters:
            self._of_numbered_adapters += rows
        else:
            self._add_all(rows, set())

    def finish(self) -> None:
        rows = self._of_numbered_adapters
        self._add_all(rows, sheet_ports.switches_among(_ends(row.cells) for row in rows))

    def _add_all(self, rows: Iterable[_CableRow], switches: set[str]) -> None:
        cabling, first, others = self._cabling, "", []
        for row in rows:
            cabling.source, cabling.line = row.source, row.number
            try:
                _add(row, cabling, switches)
            except InputError as error:
                if not first:
                    first = f"{row.source}, row {row.number}: {error}"
                elif isinstance(error, PortOnTwoCablesError):
                    others.append(str(row.number))
                if not isinstance(error, PortOnTwoCablesError):
                    break
        cabling.line = 0
        if first:
            more = f". A port is used again in {plural(len(others), 'more row')}: {some_of(others, _MOST_ROWS_NAMED)}"
            raise InputError(first + more * bool(others))


def _rows(lines: list[str], header: Header, source: str) -> Iterator[_CableRow]:
    dialect, from_netbox = dialect_of(header.names), _is_netbox(header.names)
    positions, left_out = _positions(header, source, from_netbox), []
    width = len(header.names)
    # Absent columns read from one more, empty, cell.
    indexes = {name: positions.get(name, width) for name in (*_known_names(from_netbox).values(), *_OF_VENDORS)}
    heights = [positions[name] for name in ("height", "peer_height") if name in positions]
    unread_heights: list[tuple[int, str]] = []
    amounts = [positions[name] for name in ("speed_gbps", "length_m") if name in positions]
    ports = positions["port"], positions["peer_port"]
    body = ("" if is_filler(line) else line + "\n" for line in lines[header.line :])
    rows, number = csv.reader(body, delimiter=header.separator, skipinitialspace=True), header.line + 1
    try:
        for row in rows:
            if row and row[-1].endswith("\n") and header.line + rows.line_num == len(lines):
                raise InputError("a quote is never closed")
            cells = [cell.strip() for cell in row]
            if any(cells[width:]):
                raise InputError(f"{len(row)} cells under {width} column names; quote a cell that holds a separator")
            if cells and cells != header.names:
                cells += [""] * (width + 1 - len(cells))
                for index in amounts if header.decimal_comma else ():
                    cells[index] = re.sub(THOUSANDS_POINT, r"\1\2", cells[index])
                unread_heights += [(number, cells[index]) for index in heights if _is_no_height(cells[index])]
                for index in ports if dialect is not OURS else ():
                    cells[index] = cells[index].removesuffix(".0" * cells[index][:-2].isdecimal())  # saved as a float
                named = {name: cells[index] for name, index in indexes.items()}
                if netbox.joins_two_interfaces(named) if from_netbox else _is_a_link(named, dialect, len(row) >= width):
                    yield _CableRow(source, number, named, dialect)
                elif from_netbox or named["device"]:  # or else it is of a table at the side
                    left_out.append(number)
            number = header.line + rows.line_num + 1
    except (InputError, csv.Error) as error:
        raise InputError(f"{source}, row {number}: {error}") from None
    if left_out:
        reason = "that do not join one interface to another, such as power cables and the legs to a patch panel"
        log.warning("%s: left out %d cables %s; the first is row %d", source, len(left_out), reason, left_out[0])
    if unread_heights:  # no reason to go without the cables
        message = "%s: ignoring %d heights that are no rack unit such as 12 or U12; the first is in row %d: %.40r"
        log.warning(message, source, len(unread_heights), *unread_heights[0])
    if all(map(is_filler, lines[header.line :])):
        log.warning("%s: has a header and no cables; was it cut short?", source)
    if positions.get("label") == 0 and any(line.lstrip(' "').startswith("#") for line in lines[header.line :]):
        log.warning("%s: rows that start with # are comments; put such labels in a later column", source)


def _is_a_link(row: dict[str, str], dialect: SheetDialect, is_whole: bool) -> bool:
    if dialect is OURS:
        return True
    is_open = dialect.has_open_ends and is_whole and not (row["peer_device"] or row["peer_port"])
    return any(row[name] for name in _REQUIRED) and not is_open and not _NO_DATA.search(row["link_type"])


def _is_netbox(names: list[str]) -> bool:
    keys = set(map(column_key, names))
    if {OTHER_NAMES.get(key) for key in keys} >= set(_REQUIRED):
        return False
    return len(keys & netbox.END_KEYS) > sum(column_key(name) in keys for name in _REQUIRED)


def _known_names(from_netbox: bool) -> dict[str, str]:
    return _NAMES | netbox.NAMES if from_netbox else _NAMES


def _count_known(names: list[str]) -> int:
    known, of_vendor = _known_names(_is_netbox(names)), dialect_of(names).headings
    return sum(key in known or key in OTHER_NAMES or key in of_vendor for key in map(column_key, names))


def _positions(header: Header, source: str, from_netbox: bool) -> dict[str, int]:
    positions, others, unknown, dialect = {}, [], [], dialect_of(header.names)
    of_vendor = names_in(dialect, header.names)
    known = {key: name for key, name in _known_names(from_netbox).items() if name not in of_vendor}
    for index, title in enumerate(header.names):
        name = of_vendor[index] or known.get(column_key(title))
        if name in positions:
            raise InputError(f"{source}, row {header.line}: two columns are named {name}")
        if name:
            positions[name] = index
        elif title:
            others.append((index, title))
    for index, title in others:
        name = OTHER_NAMES.get(column_key(title))
        if name and name not in positions:
            positions[name] = index
        else:
            unknown.append(title)
    for name in _REQUIRED:
        if name not in positions:
            hint = "".join(f" (is it {title!r}?)" for title in difflib.get_close_matches(name, unknown, 1))
            needed = "Device A, Termination A, Device B, Termination B" if from_netbox else dialect.needs
            raise InputError(f"{source}, row {header.line}: no {name} column{hint}; needs {needed}")
    ends = [positions[name] for name in _REQUIRED]
    if dialect.numbers_adapters and ends != sorted(ends):
        raise InputError(f"{source}, row {header.line}: the columns must be in the order {dialect.needs}")
    if unknown and dialect is OURS and not from_netbox:  # the others have many columns of no use here
        log.warning("%s: ignoring unknown columns: %s", source, ", ".join(map(repr, unknown)))
    return positions


def _ends(row: dict[str, str]) -> tuple[Endpoint, Endpoint]:
    return Endpoint(row["device"], row["port"]), Endpoint(row["peer_device"], row["peer_port"])


def _add(given: _CableRow, cabling: Cabling, switches: set[str]) -> None:
    row, dialect = given.cells, given.dialect
    near, far = _ends(row)
    if "" in (required := near + far):
        raise InputError(f"{_REQUIRED[required.index('')]} is empty")
    if dialect is not OURS:
        near = _vendors_end(near, row["type"], dialect, cabling, switches)
        far = _vendors_end(far, row["peer_type"], dialect, cabling, switches)
    length, metres_per_unit = netbox.length_and_metres_per_unit(row) if "length_unit" in row else (row["length_m"], 1)
    length_m = _cell("length_m", length)
    if length_m and metres_per_unit != 1:
        length_m = round(length_m * metres_per_unit, 3)
    domain = Domain.SCALE_UP if row["link_type"].lower() == "nvlink" else _cell("domain", row["domain"])
    cabling.add_cable(near, far, _speed(row["speed_gbps"], dialect.megabits_from), domain, length_m)
    for end, (role, rack, height, label) in ((near, _near_cells(row)), (far, _far_cells(row))):
        if role or rack or height:
            cabling.add_device(end.device, _cell("role", role), _cell("rack", rack), _cell("height", height))
        if label.lower() not in NOT_REPORTED:
            cabling.add_label(end, cleaned_label(" ".join(label.split())))  # a printed label may have several lines


def _vendors_end(end: Endpoint, stated: str, dialect: SheetDialect, cabling: Cabling, switches: set[str]) -> Endpoint:
    sheet_ports.refuse_date(end.port)
    if dialect.numbers_adapters:
        stated = "switch" if device_key(end.device) in switches else "host"
        end = sheet_ports.numbered_adapter(end) if stated == "host" else end
    elif dialect.words_ports:
        end, role = sheet_ports.unworded(end)
        stated = role or ""
    if stated:
        hint_type(cabling, end.device, stated)
    return end


@lru_cache(maxsize=256)
def _speed(text: str, megabits_from: float) -> float | None:
    if megabits_from < math.inf:
        text = re.sub(r"^(\d{1,3})[.,](\d{3})$", r"\1\2", text)  # there are no fractions of a megabit
    speed: float | None = _cell("speed_gbps", text) or None
    return speed / 1000 if speed and speed >= megabits_from and text[-1].isdecimal() else speed


def _height(text: str) -> float | None:
    """Of a range such as U12-U15, the lowest unit."""
    found = _HEIGHT.fullmatch(" ".join(text.split()))
    if not found:
        return None
    lowest = min(float(unit.replace(",", ".")) for unit in found.groups() if unit)
    return int(lowest) if lowest.is_integer() else lowest


def _is_no_height(text: str) -> bool:
    return _cell("height", text) is None and text.lower() not in NOT_REPORTED


def _amount(text: str, name: str, units: tuple[str, ...]) -> float | None:
    bare = next((text[: -len(unit)] for unit in units if text.lower().endswith(unit)), text)
    try:
        number = parse_number(bare)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if number is None or not 0 <= number < 10**8:
        raise InputError(f"{name}: {text[:40]!r} is out of range")
    return float(number)


_PARSERS: dict[str, Callable[[str], Any]] = {
    "speed_gbps": lambda text: _amount(text, "speed_gbps", ("gbps", "gb/s", "gbe", "g")),
    "length_m": lambda text: _amount(text, "length_m", ("m",)),
    "role": lambda text: parse_choice(Role, text, "role"),
    "domain": lambda text: parse_choice(Domain, text, "domain"),
    "rack": lambda text: checked_name(text, "rack"),
    "height": _height,
}


@lru_cache(maxsize=4096)  # few distinct texts fill these columns, and their cables then share one object
def _cell(name: str, text: str) -> Any:
    return None if text.lower() in NOT_REPORTED else _PARSERS[name](text)
