"""One run of ibdiagnet2, from its `.db_csv`, `.cables` and `.net_dump_ext` files."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path

from collector.model.alert import rfc3339
from collector.model.catalogue import BERS
from collector.model.errors import InputError
from collector.parsing import infiniband
from collector.parsing.counters import parse_counter
from collector.parsing.modules import read_make, read_medium
from collector.parsing.names import cleaned_label
from collector.parsing.saved_text import read_head, read_text
from collector.sources.common.readings import NO_ERRORS_BER, PortReading, blocks, labelled, real
from collector.sources.infiniband.counters import TRAFFIC, error_counts, read_counters
from collector.topology.formats import ibdiagnet
from collector.topology.subnet import Subnet, SubnetPort, guid_of

log = logging.getLogger(__name__)

_SAME_RUN_S = 60.0  # every file of a run has the time of its start
_TIME = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) \S+ ([+-]\d{4})")
_CABLE_BLOCK = re.compile(r"\s*Port=(\d{1,3}) Lid=\w+ GUID=0x([0-9a-fA-F]{1,16}) Port Name=(.*)")
_CABLES_SIGNATURE = re.compile(r"^[^\S\n]*Port=\d+ Lid=.*\n(.*\n){0,12}?\s*(Vendor|SN|Identifier):", re.MULTILINE)
_DUMP_HEADER = re.compile(r"^[^\S\n]*Ty\s*:\s*#\s*:\s*#IB\s*:\s*GUID.*", re.MULTILINE)
_POWER = re.compile(r"([0-9.]+) mW, (-?[0-9]{1,2}(\.[0-9]+)?) dBm")


@dataclass(slots=True)
class IbdiagnetRun:
    time: float | None
    subnet: Subnet = field(default_factory=Subnet)
    readings: dict[SubnetPort, PortReading] = field(default_factory=lambda: defaultdict(PortReading))


def recognises(head: str) -> bool:
    return _reader_of(head) is not None


def time_of(head: str) -> float | None:
    found = _TIME.search(head)
    try:
        return datetime.strptime(found[1] + found[2], "%Y-%m-%d %H:%M:%S%z").timestamp() if found else None
    except ValueError:
        return None


def read_run(path: Path, with_companions: bool) -> IbdiagnetRun:
    """The companions of a database are the files beside it that have its name and its time."""
    run = IbdiagnetRun(time_of(read_head(path)))
    for file in (path, *(_companions(path, run.time) if with_companions else ())):
        if reader := _reader_of(read_head(file)):
            reader(run, read_text(file), str(file))
    return run


def _companions(database: Path, time: float | None) -> list[Path]:
    stem, same_run = database.name.partition(".db_csv")[0], []
    for suffix in (".cables", ".cables.gz", ".net_dump_ext", ".net_dump_ext.gz"):
        if (path := database.with_name(stem + suffix)).is_file():
            written = time_of(read_head(path))
            if time is not None and written is not None and abs(written - time) <= _SAME_RUN_S:
                same_run.append(path)
            else:
                when = "an unknown time" if written is None else rfc3339(written)
                log.warning("%s: left out, as it is from another run, of %s; inspect it by itself", path, when)
    return same_run


def _reader_of(head: str) -> Callable[[IbdiagnetRun, str, str], None] | None:
    if ibdiagnet.recognises(head):
        return _read_database
    if _DUMP_HEADER.search(head):
        return _read_dump
    return _read_cables if _CABLES_SIGNATURE.search(head) else None


def _read_database(run: IbdiagnetRun, text: str, source: str) -> None:
    database = ibdiagnet.IbdiagnetTables(text, source)
    run.subnet = database.subnet()
    for row in database.rows("PM_INFO"):
        if (end := row.end(number_column="PortNumber")).number:
            run.subnet.port(end)
            run.readings[end] = read_counters(partial(_counted, row))
    for row in database.rows("PM_DELTA"):
        if reading := run.readings.get(row.end(number_column="PortNumber")):
            rises = error_counts(read_counters(partial(_counted, row)))
            reading.rises = {name: rise for name, rise in rises.items() if name not in reading.saturated}
    for end, port in run.subnet.ports():
        if port.peer and not error_counts(run.readings[end]):
            run.readings[end].errors_unreadable = True
    for row in database.rows("CABLE_INFO"):
        run.subnet.port(end := row.end()).module_serial = cleaned_label(row.text("SN"))
        run.subnet.port(end).module_make = read_make(*map(row.text, ("Vendor", "PN", "FWVersion")))
        run.readings[end].values |= _temperature("module_temp_c", row.text("Temperature"))
    for row in database.rows("PHY_DB16"):
        run.subnet.port(end := row.end())
        for name, first in zip(BERS, (12, 14, 16), strict=True):
            mantissa, exponent = row.number(f"field{first}"), row.number(f"field{first + 1}")
            if mantissa is not None and exponent:
                run.readings[end].values |= _error_ratio(name, real(f"{mantissa}e-{exponent}"))


def _counted(row: ibdiagnet.Row, name: str) -> int | None:
    """Some adapters leave an extended error counter at zero while the classic one counts, so the larger stands."""
    counts = (row.number(name), row.number(name + ("Extended" if name in TRAFFIC else "Ext")))
    return max((count for count in counts if count is not None), default=None)


def _read_cables(run: IbdiagnetRun, text: str, source: str) -> None:
    by_port_guid, port_names = _by_port_guid(run.subnet), {}
    for block in blocks(text, r"Port=\d")[1:]:
        if not (found := _CABLE_BLOCK.match(block)):
            raise InputError(f"{source}: not a whole line of ibdiagnet output: {block.strip()[:60]!r}")
        end = SubnetPort(guid_of(found[2]), int(found[1]))
        if end not in by_port_guid:
            port_names[end] = found[3].strip()
        end = by_port_guid.get(end, end)
        fields, reading = labelled(block), run.readings[end]
        serial = cleaned_label(fields.get("sn", ""))
        run.subnet.port(end).module_serial = "" if serial in ("NA", "N/A") else serial
        run.subnet.port(end).module_make = read_make(*(fields.get(name, "") for name in ("vendor", "pn", "fw version")))
        reading.values |= read_medium(fields.get("type", ""))
        reading.values |= _temperature("module_temp_c", fields.get("temperature", ""))
        reading.values |= _temperature("module_temp_high_c", fields.get("alarmtemperaturehighthresh", ""))
        powers = {way: _powers(fields, way) for way in ("rx", "tx")}
        reading.set_power(powers["rx"], powers["tx"])
        for way in filter(powers.__getitem__, powers):
            if limit := real(fields.get(f"{way}powerlowthresh", "")):
                reading.values[f"{way}_power_low_dbm"] = limit - 2**16 if limit >= 2**15 else limit
    _name_by_port_names(run.subnet, port_names)


def _name_by_port_names(subnet: Subnet, port_names: dict[SubnetPort, str]) -> None:
    """`leaf1/U1/P1/16/2` is a cage of leaf1, `gpu01/U3/B57D0F0/0/0/1` an adapter, and `S<GUID>/N<GUID>/P1` nameless."""
    subnet.guess_switches()
    for end, name in port_names.items():
        system, chip, port = [*name.split("/", 2), "", ""][:3]
        node = subnet.node(end.guid, is_switch=bool(re.match(r"P\d+/", port)))
        if not re.fullmatch(r"N[0-9a-f]{16}", chip):
            subnet.node(end.guid, description=system if node.is_switch else f"{system} {chip}")
        subnet.port(end).label = cleaned_label(port.removeprefix("P"))


def _powers(fields: dict[str, str], way: str) -> list[float]:
    """Placeholders read `-999.999 mW` or `inf mW`. Lanes are numbered by position, so it is all of them or none."""
    lanes = [_POWER.fullmatch(fields[key]) for lane in range(1, 9) if (key := f"{way}{lane} power") in fields]
    return [float(lane[2]) for lane in lanes if lane] if all(lanes) else []


def _read_dump(run: IbdiagnetRun, text: str, source: str) -> None:
    titles: list[str] = []
    by_port_guid = _by_port_guid(run.subnet)
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if _DUMP_HEADER.match(line):
            titles = [title.strip().lower() for title in line.split(":")]
        elif titles and re.match(r"(SW|CA|RT)\s*:", line):
            # The description comes last, and may hold colons.
            cells = dict(zip(titles, map(str.strip, line.split(":", len(titles) - 1)), strict=False))
            end = re.fullmatch(r"0x([0-9a-fA-F]{1,16}) (\d{1,3})", f"{cells.get('guid')} {cells.get('#ib')}")
            if not end or len(cells) < len(titles) or not line.endswith('"'):
                raise InputError(f"{source}, line {number}: not a whole line of ibdiagnet output: {line[:60]!r}")
            listed = SubnetPort(guid_of(end[1]), int(end[2]))
            _read_dump_row(run, by_port_guid.get(listed, listed), defaultdict(str, cells))


def _read_dump_row(run: IbdiagnetRun, end: SubnetPort, cells: dict[str, str]) -> None:
    run.subnet.node(end.guid, cells["ty"] == "SW", cells["node desc"].strip('"'))
    port = run.subnet.port(end)
    port.label = cleaned_label(cells["#"])
    port.state |= infiniband.port_state(cells["sta"]) | infiniband.physical_state(cells["physsta"])
    if not port.state.get("oper_up"):
        return
    port.state |= infiniband.link_rate(parse_counter(cells["lwa"].rstrip("xX")), cells["lsa"])
    port.state = infiniband.fec_mode(cells["fec mode"]) | port.state
    reading = run.readings[end]
    for name, title in zip(BERS, ("raw ber", "effective ber", "symbol ber"), strict=True):
        reading.values |= _error_ratio(name, real(cells[title]))
    reading.count("effective_errors", parse_counter(cells["effective err"]))
    if "symbol_errors" not in reading.values:
        reading.count("symbol_errors", parse_counter(cells["symbol err"]))
    reading.errors_unreadable = not (error_counts(reading) or reading.values.keys() & set(BERS))


def _by_port_guid(subnet: Subnet) -> dict[SubnetPort, SubnetPort]:
    return {SubnetPort(port.guid or end.guid, end.number): end for end, port in subnet.ports()}


def _temperature(name: str, text: str) -> infiniband.Values:
    """A cable without a sensor reads `0C`."""
    celsius = real(text)
    return {name: celsius} if celsius and -60 < celsius < 200 else {}


def _error_ratio(name: str, ratio: float | None) -> infiniband.Values:
    """No link with FEC is free of raw errors, so there the floor means that nothing was measured."""
    if ratio is None or not 0 <= ratio <= 1 or (ratio < NO_ERRORS_BER and name == "pre_fec_ber"):
        return {}
    return {name: ratio if ratio >= NO_ERRORS_BER else 0.0}
