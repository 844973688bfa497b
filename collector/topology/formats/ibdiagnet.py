"""`ibdiagnet2.db_csv`: CSV tables between `START_NAME` and `END_NAME` lines."""

import re
from collections.abc import Iterator
from pathlib import Path

from collector.model.errors import InputError
from collector.parsing import infiniband
from collector.parsing.names import cleaned_label
from collector.parsing.tables import column_key, is_filler, split_line
from collector.topology.subnet import Subnet, SubnetPort, guid_of

_SIGNATURE = re.compile(r"^[ \t]*START_(RUN_INFO|NODES)[ \t,]*$", re.MULTILINE)
_MARK = re.compile(r"^[ \t]*(START|END)_([A-Z0-9_]+)[ \t,]*$", re.MULTILINE)
_NUMBER = re.compile(r"0x[0-9a-f]{1,16}|[0-9]{1,20}", re.IGNORECASE)
_GUID = re.compile(r"0x[0-9a-f]{1,16}", re.IGNORECASE)
_UNKNOWN = {"", "-1", "n/a", "na", "err"}
# The tool writes -1 and -2 into unsigned columns, and a counter can be seen to run backwards from zero.
_LEAST_NEGATIVE = 2**63
_SWITCH = 2


class Row:
    def __init__(self, source: str, line: int, positions: dict[str, int], cells: list[str]) -> None:
        self.line = line
        self._source, self._positions, self._cells = source, positions, cells

    def text(self, column: str) -> str:
        position = self._positions.get(column.lower())
        text = "" if position is None else self._cells[position]
        return "" if text.lower() in _UNKNOWN else text

    def number(self, column: str) -> int | None:
        if not (text := self.text(column)) or text.startswith("-"):
            return None
        if not _NUMBER.fullmatch(text):
            raise self._error(f"{column} {text[:40]!r} is not a whole number")
        number = int(text, 16 if text[:2].lower() == "0x" else 10)
        return number if number < _LEAST_NEGATIVE else None

    def guid(self, column: str) -> str:
        if not _GUID.fullmatch(text := self.text(column)):
            raise self._error(f"{column} {text[:40]!r} is not a GUID")
        return guid_of(text)

    def end(self, guid_column: str = "NodeGUID", number_column: str = "PortNum") -> SubnetPort:
        if (number := self.number(number_column)) is None:
            raise self._error(f"{number_column} is missing")
        return SubnetPort(self.guid(guid_column), number)

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self._source}, line {self.line}: {cause}")


class IbdiagnetTables:
    def __init__(self, text: str, source: str) -> None:
        self._text, self._source = text, source
        self._spans: dict[str, tuple[int, int]] = {}
        marks = _MARK.finditer(text)
        for start in marks:
            end = next(marks, None)
            if start[1] != "START" or not end or end.groups() != ("END", start[2]):
                raise InputError(f"{source}: its {start[2]} table is cut short")
            if start[2] == "NODES" and "NODES" in self._spans:
                raise InputError(f"{source}: holds several runs of ibdiagnet; keep each in a file of its own")
            self._spans[start[2]] = start.end(), end.start()
        for table in ("NODES", "LINKS"):
            if table not in self._spans:
                raise InputError(f"{source}: has no {table} table, so it is cut short")

    def rows(self, table: str) -> Iterator[Row]:
        start, stop = self._spans.get(table, (0, 0))
        positions: dict[str, int] = {}
        width = 0
        for number, line in enumerate(self._text[start:stop].split("\n"), self._text.count("\n", 0, start) + 1):
            if is_filler(line):
                continue
            cells = split_line(line.strip(), ",")
            if not width:
                positions, width = {column_key(title): index for index, title in enumerate(cells)}, len(cells)
            elif len(cells) == width:
                yield Row(self._source, number, positions, cells)
            else:
                raise InputError(f"{self._source}, line {number}: {len(cells)} cells where there should be {width}")

    def subnet(self) -> Subnet:
        subnet = Subnet()
        for row in self.rows("NODES"):
            node = subnet.node(row.guid("NodeGUID"), row.number("NodeType") == _SWITCH, row.text("NodeDesc"))
            node.port_count = row.number("NumPorts") or 0
        for row in self.rows("PORTS"):
            if (end := row.end()).number:  # port 0 is the switch itself
                port = subnet.port(end)
                port.state = _state(row)
                port.guid = row.guid("PortGUID") if row.text("PortGUID") else ""
        for row in self.rows("LINKS"):
            a, b = row.end("NodeGuid1", "PortNum1"), row.end("NodeGuid2", "PortNum2")
            subnet.connect(a, b, subnet.port(a).state.get("speed_gbps"), row.line)
        for row in self.rows("PORT_HIERARCHY_INFO"):
            if (end := row.end()).number:
                subnet.port(end).label = cleaned_label(row.text("Label"))
        return subnet


def recognises(text: str) -> bool:
    return bool(_SIGNATURE.search(text))


def databases_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.name.lower().endswith((".db_csv", ".db_csv.gz")))


def _state(row: Row) -> infiniband.Values:
    state = infiniband.port_state(row.text("PortState")) | infiniband.physical_state(row.text("PortPhyState"))
    if state.get("oper_up"):  # the other fields of a port that is down mean nothing
        lanes = infiniband.PORT_INFO_LANES.get(row.number("LinkWidthActv") or 0)
        state |= infiniband.link_rate(lanes, infiniband.port_info_speed(row.number("LinkSpeedActv") or 0))
        if (code := row.number("FECActv")) is not None:
            state |= infiniband.fec_mode(infiniband.PORT_INFO_FEC.get(code, ""))
        if row.number("RetransActv"):
            state["link_retry"] = 1
    return state
