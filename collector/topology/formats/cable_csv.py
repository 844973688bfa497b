"""One row per cable, under our own column names, a cabling sheet's or NetBox's."""

import csv
import difflib
import logging
import re
from collections.abc import Callable
from functools import lru_cache
from operator import itemgetter
from typing import Any

from collector.model.catalogue import Domain, Role
from collector.model.errors import InputError
from collector.model.samples import Endpoint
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
from collector.topology.cabling import Cabling
from collector.topology.formats import netbox
from collector.topology.formats.headings import OTHER_NAMES

log = logging.getLogger(__name__)

_REQUIRED = ("device", "port", "peer_device", "peer_port")
_OF_NEAR_END = ("role", "rack", "height", "label")
_OF_FAR_END = ("peer_role", "peer_rack", "peer_height", "peer_label")
_COLUMNS = (*_REQUIRED, *_OF_NEAR_END, *_OF_FAR_END, "speed_gbps", "domain", "length_m")
_near_cells, _far_cells = itemgetter(*_OF_NEAR_END), itemgetter(*_OF_FAR_END)
_NAMES = {column_key(name): name for name in _COLUMNS}
_UNIT = r"(?:r?u ?)?(\d{1,2}(?:[.,]\d{1,2})?)(?: ?r?u)?"
_HEIGHT = re.compile(rf"{_UNIT}(?: ?[-\N{{EN DASH}}] ?{_UNIT})?", re.IGNORECASE | re.ASCII)


def header_of(lines: list[str]) -> Header | None:
    header = find_header(lines, _count_known)
    return header if header and _count_known(header.names) > 1 else None


def read(lines: list[str], header: Header, cabling: Cabling) -> None:
    from_netbox = _is_netbox(header.names)
    positions, left_out = _positions(header, cabling.source, from_netbox), []
    width = len(header.names)
    # Absent columns read from one more, empty, cell.
    indexes = {name: positions.get(name, width) for name in _known_names(from_netbox).values()}
    heights = [positions[name] for name in ("height", "peer_height") if name in positions]
    unread_heights: list[tuple[int, str]] = []
    amounts = [positions[name] for name in ("speed_gbps", "length_m") if name in positions]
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
                named = {name: cells[index] for name, index in indexes.items()}
                if not from_netbox or netbox.joins_two_interfaces(named):
                    _add(named, cabling, from_netbox)
                else:
                    left_out.append(number)
            number = header.line + rows.line_num + 1
    except (InputError, csv.Error) as error:
        raise InputError(f"{cabling.source}, row {number}: {error}") from None
    if left_out:
        reason = "that do not join one interface to another, such as power cables and the legs to a patch panel"
        log.warning(
            "%s: left out %d cables %s; the first is row %d", cabling.source, len(left_out), reason, left_out[0]
        )
    if unread_heights:  # no reason to go without the cables
        message = "%s: ignoring %d heights that are no rack unit such as 12 or U12; the first is in row %d: %.40r"
        log.warning(message, cabling.source, len(unread_heights), *unread_heights[0])
    if all(map(is_filler, lines[header.line :])):
        log.warning("%s: has a header and no cables; was it cut short?", cabling.source)
    if positions.get("label") == 0 and any(line.lstrip(' "').startswith("#") for line in lines[header.line :]):
        log.warning("%s: rows that start with # are comments; put such labels in a later column", cabling.source)


def _is_netbox(names: list[str]) -> bool:
    keys = set(map(column_key, names))
    if {OTHER_NAMES.get(key) for key in keys} >= set(_REQUIRED):
        return False
    return len(keys & netbox.END_KEYS) > sum(column_key(name) in keys for name in _REQUIRED)


def _known_names(from_netbox: bool) -> dict[str, str]:
    return _NAMES | netbox.NAMES if from_netbox else _NAMES


def _count_known(names: list[str]) -> int:
    known = _known_names(_is_netbox(names))
    return sum(column_key(name) in known or column_key(name) in OTHER_NAMES for name in names)


def _positions(header: Header, source: str, from_netbox: bool) -> dict[str, int]:
    positions, others, unknown = {}, [], []
    for index, title in enumerate(header.names):
        name = _known_names(from_netbox).get(column_key(title))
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
            needed = "Device A, Termination A, Device B, Termination B" if from_netbox else ", ".join(_REQUIRED)
            raise InputError(f"{source}, row {header.line}: no {name} column{hint}; needs {needed}")
    if unknown and not from_netbox:  # which has many columns of no use here
        log.warning("%s: ignoring unknown columns: %s", source, ", ".join(map(repr, unknown)))
    return positions


def _add(row: dict[str, str], cabling: Cabling, from_netbox: bool) -> None:
    near, far = Endpoint(row["device"], row["port"]), Endpoint(row["peer_device"], row["peer_port"])
    if "" in (required := near + far):
        raise InputError(f"{_REQUIRED[required.index('')]} is empty")
    length, metres_per_unit = netbox.length_and_metres_per_unit(row) if from_netbox else (row["length_m"], 1)
    length_m = _cell("length_m", length)
    if length_m and metres_per_unit != 1:
        length_m = round(length_m * metres_per_unit, 3)
    speed_gbps = _cell("speed_gbps", row["speed_gbps"]) or None
    cabling.add_cable(near, far, speed_gbps, _cell("domain", row["domain"]), length_m)
    for end, (role, rack, height, label) in ((near, _near_cells(row)), (far, _far_cells(row))):
        if role or rack or height:
            cabling.add_device(end.device, _cell("role", role), _cell("rack", rack), _cell("height", height))
        if label.lower() not in NOT_REPORTED:
            cabling.add_label(end, cleaned_label(" ".join(label.split())))  # a printed label may have several lines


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
