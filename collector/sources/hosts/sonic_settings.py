"""A SONiC switch's settings: its config_db.json, `show interfaces status` and `show pfc priority`."""

import re
from collections.abc import Iterator, Mapping

from collector.parsing.json_output import json_documents
from collector.sources.common.host_reading import HostReading
from collector.sources.common.readings import PortReading, members
from collector.sources.common.switch_qos import SwitchQos

_PORT_COLUMNS = {
    "PORT": {"mtu": "mtu", "fec": "fec_mode"},
    "PORT_QOS_MAP": {
        "pfc_enable": "pfc",
        "dscp_to_tc_map": "dscp_classifier",
        "dot1p_to_tc_map": "pcp_classifier",
        "tc_to_pg_map": "priority_map",
        "tc_to_queue_map": "queue_map",
    },
    "QUEUE": {"wred_profile": "queue_profile"},
}
_MAPS = {"DSCP_TO_TC_MAP": "dscp_class", "TC_TO_PRIORITY_GROUP_MAP": "class_priority", "TC_TO_QUEUE_MAP": "class_queue"}
_DEFAULT_MTU, _DEFAULT_NAME = "9100", "sonic"
_STATES = {"up": 1, "down": 0}
_PORT = re.compile(r"Eth[\w/-]{1,40}")
_PRIORITIES = re.compile(rf"(?m)^[ \t]*+({_PORT.pattern})(?:[ \t]++(N/A|[0-7](?:,[0-7])*+))?[ \t]*+$")


def read_config_db(text: str, _command: str = "") -> list[HostReading | PortReading]:
    readings: list[HostReading | PortReading] = []
    for tables in map(members, json_documents(text)):
        if not tables.keys() & _PORT_COLUMNS.keys():
            continue
        name = dict(_rows(tables, "DEVICE_METADATA")).get("localhost", {}).get("hostname", "")
        qos, facts = SwitchQos(), HostReading("" if name == _DEFAULT_NAME else name)
        readings.append(facts)
        for port, row in _rows(tables, "PORT"):
            qos.state_of_port(port, "mtu", _DEFAULT_MTU)
            readings.append(_port_reading(port, row.get("admin_status", "down"), "", row.get("speed", "") + "M"))
        for table, columns in _PORT_COLUMNS.items():
            for key, row in _rows(tables, table):
                ports, _, queues = key.partition("|")
                for column in columns.keys() & row.keys():
                    qos.state_of_port(ports, columns[column], row[column], queues)
        for table, field in _MAPS.items():
            for name, row in _rows(tables, table):
                for key, value in row.items():
                    qos.state_of_map(name, field, key, value)
        for name, row in _rows(tables, "WRED_PROFILE"):
            qos.state_of_map(name, "profile_ecn", "", row.get("ecn", "ecn_none"))
        facts.settings = qos.settings()
    return readings


def read_status(text: str, _command: str = "") -> list[HostReading | PortReading]:
    """Only a module's type has spaces in it, and the columns that matter come before that."""
    readings: list[HostReading | PortReading] = []
    qos, header = SwitchQos(), list[str]()
    for cells in map(str.split, text.splitlines()):
        if cells[:2] == ["Interface", "Lanes"]:
            header = cells
        elif "Admin" in header and len(cells) > header.index("Admin") and _PORT.fullmatch(cells[0]):
            row = dict(zip(header, cells, strict=False))
            if row["Admin"] in _STATES:
                readings.append(_port_reading(cells[0], row["Admin"], row.get("Oper", ""), row.get("Speed", "")))
                qos.state_of_port(cells[0], "mtu", row.get("MTU", ""))
                qos.state_of_port(cells[0], "fec_mode", row.get("FEC", ""))
    return [*readings, HostReading(settings=qos.settings())] if readings else []


def read_priorities(text: str, _command: str = "") -> HostReading | None:
    qos = SwitchQos()
    for table in re.split(r"Lossless\s++priorities", text)[1:]:
        # A last line without its end may have lost its priorities.
        for port, priorities in _PRIORITIES.findall(re.split(r"\bInterface\b", table)[0]):
            if priorities or not table.endswith(port):
                qos.state_of_port(port, "pfc", priorities)
    return HostReading(settings=settings) if (settings := qos.settings()) else None


def _rows(tables: Mapping[str, object], name: str) -> Iterator[tuple[str, dict[str, str]]]:
    for key, row in members(tables.get(name)).items():
        yield key, {column: str(value) for column, value in members(row).items()}


def _port_reading(port: str, admin: str, oper: str, speed: str) -> PortReading:
    reading = PortReading(port)
    reading.values |= {
        name: _STATES[word] for name, word in (("admin_up", admin), ("oper_up", oper)) if word in _STATES
    }
    if "down" not in (admin, oper) and (rate := re.fullmatch(r"([1-9][0-9]{0,6}(?:\.[0-9])?)([GM])", speed)):
        reading.values["speed_gbps"] = float(rate[1]) / (1000 if rate[2] == "M" else 1)
    return reading
