"""One row per cable, under our own column names or NetBox's."""

import csv
import difflib
import logging
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from collector.model.catalogue import Domain, Role
from collector.model.errors import InputError
from collector.model.samples import Endpoint
from collector.parsing.names import checked_name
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

log = logging.getLogger(__name__)

_REQUIRED = ("device", "port", "peer_device", "peer_port")
_OPTIONAL = ("speed_gbps", "role", "peer_role", "rack", "peer_rack", "domain", "length_m")
_NAMES = {column_key(name): name for name in _REQUIRED + _OPTIONAL}
_ALL_NAMES = {*_NAMES.values(), *netbox.NAMES.values()}


def header_of(lines: list[str]) -> Header | None:
    header = find_header(lines, _count_known)
    return header if header and _count_known(header.names) > 1 else None


def read(lines: list[str], header: Header, cabling: Cabling) -> None:
    from_netbox = _is_netbox(header.names)
    positions, left_out = _positions(header, cabling.source, from_netbox), []
    width = len(header.names)
    # Absent columns read from one more, empty, cell.
    indexes = [positions.get(name, width) for name in _REQUIRED + _OPTIONAL]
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
                if not from_netbox:
                    _add([cells[index] for index in indexes], cabling)
                elif not _add_from_netbox({name: cells[positions.get(name, width)] for name in _ALL_NAMES}, cabling):
                    left_out.append(number)
            number = header.line + rows.line_num + 1
    except (InputError, csv.Error) as error:
        raise InputError(f"{cabling.source}, row {number}: {error}") from None
    if left_out:
        reason = "that do not join one interface to another, such as power cables and the legs to a patch panel"
        log.warning(
            "%s: left out %d cables %s; the first is row %d", cabling.source, len(left_out), reason, left_out[0]
        )


def _is_netbox(names: list[str]) -> bool:
    keys = set(map(column_key, names))
    return len(keys & netbox.END_KEYS) > sum(column_key(name) in keys for name in _REQUIRED)


def _known_names(from_netbox: bool) -> dict[str, str]:
    return _NAMES | netbox.NAMES if from_netbox else _NAMES


def _count_known(names: list[str]) -> int:
    known = _known_names(_is_netbox(names))
    return sum(column_key(name) in known for name in names)


def _positions(header: Header, source: str, from_netbox: bool) -> dict[str, int]:
    positions, unknown = {}, []
    for index, title in enumerate(header.names):
        name = _known_names(from_netbox).get(column_key(title))
        if name in positions:
            raise InputError(f"{source}, row {header.line}: two columns are named {name}")
        if name:
            positions[name] = index
        elif title:
            unknown.append(title)
    for name in _REQUIRED:
        if name not in positions:
            hint = "".join(f" (is it {title!r}?)" for title in difflib.get_close_matches(name, unknown, 1))
            needed = "Device A, Termination A, Device B, Termination B" if from_netbox else ", ".join(_REQUIRED)
            raise InputError(f"{source}, row {header.line}: no {name} column{hint}; needs {needed}")
    if unknown and not from_netbox:  # which has many columns of no use here
        log.warning("%s: ignoring unknown columns: %s", source, ", ".join(map(repr, unknown)))
    return positions


def _add_from_netbox(row: dict[str, str], cabling: Cabling) -> bool:
    if not netbox.joins_two_interfaces(row):
        return False
    row["length_m"], metres_per_unit = netbox.length_and_metres_per_unit(row)
    _add([row[name] for name in _REQUIRED + _OPTIONAL], cabling, metres_per_unit)
    return True


def _add(cells: list[str], cabling: Cabling, metres_per_unit: float = 1) -> None:
    device, port, peer_device, peer_port, speed, role, peer_role, rack, peer_rack, domain, length = cells
    if not (device and port and peer_device and peer_port):
        raise InputError(f"{_REQUIRED[cells.index('')]} is empty")
    length_m = _cell("length_m", length)
    if length_m and metres_per_unit != 1:
        length_m = round(length_m * metres_per_unit, 3)
    cabling.add_cable(
        Endpoint(device, port),
        Endpoint(peer_device, peer_port),
        _cell("speed_gbps", speed) or None,
        _cell("domain", domain),
        length_m,
    )
    cabling.add_device(device, _cell("role", role), _cell("rack", rack))
    cabling.add_device(peer_device, _cell("role", peer_role), _cell("rack", peer_rack))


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
}


@lru_cache(maxsize=4096)  # few distinct texts fill these columns, and their cables then share one object
def _cell(name: str, text: str) -> Any:
    return None if text.lower() in NOT_REPORTED else _PARSERS[name](text)
