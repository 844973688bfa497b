"""A simulated switch's report as SONiC's Redis tables, which its gNMI server sends whole, as JSON of strings."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import TypeAlias
from zlib import crc32

from collector.model.roce_values import map_in, numbers_in
from collector.model.samples import Port, Report

Table: TypeAlias = dict[str, dict[str, str]]

TABLES = {
    "COUNTERS_DB": ("COUNTERS/Ethernet*", "COUNTERS/Ethernet*/Queues", "COUNTERS/Ethernet*/Pfcwd"),
    "APPL_DB": ("PORT_TABLE", "LLDP_ENTRY_TABLE"),
    "CONFIG_DB": (
        "PORT_QOS_MAP",
        "DSCP_TO_TC_MAP",
        "TC_TO_PRIORITY_GROUP_MAP",
        "TC_TO_QUEUE_MAP",
        "QUEUE",
        "WRED_PROFILE",
    ),
    "STATE_DB": (
        "PORT_TABLE",
        "TRANSCEIVER_INFO",
        "TRANSCEIVER_FIRMWARE_INFO",
        "TRANSCEIVER_DOM_SENSOR",
        "TRANSCEIVER_DOM_THRESHOLD",
    ),
}
# `#` stands for a priority or a bin. Broadcom's chips count no pause time.
_PORT_COUNTERS = {
    "rx_bytes": "IF_IN_OCTETS",
    "tx_bytes": "IF_OUT_OCTETS",
    "rx_packets": "IF_IN_UCAST_PKTS",
    "tx_packets": "IF_OUT_UCAST_PKTS",
    "rx_discards": "IF_IN_DISCARDS",
    "tx_discards": "IF_OUT_DISCARDS",
    "crc_errors": "IF_IN_ERRORS",
    "fec_corrected_bits": "IF_IN_FEC_CORRECTED_BITS",
    "fec_corrected_symbols": "IF_IN_FEC_SYMBOL_ERRORS",
    "fec_corrected_codewords": "IF_IN_FEC_CORRECTABLE_FRAMES",
    "fec_uncorrectable_codewords": "IF_IN_FEC_NOT_CORRECTABLE_FRAMES",
    "fec_bin_#": "IF_IN_FEC_CODEWORD_ERRORS_S#",
    "pfc_rx_frames_p#": "PFC_#_RX_PKTS",
    "pfc_tx_frames_p#": "PFC_#_TX_PKTS",
}
_LIMITS = {
    "rx_power_low_dbm": "rxpowerlowwarning",
    "tx_power_low_dbm": "txpowerlowwarning",
    "module_temp_high_c": "temphighwarning",
}
_LOSSLESS_QUEUE = 3


class Databases:
    """Ports with one module serial share a cage. Every port is set to the speed of the fastest."""

    def __init__(self) -> None:
        self.tables: dict[tuple[str, str], Table] = {}  # by database and path
        self._frames: dict[tuple[str, int], float] = {}
        self._estimated_us = defaultdict[tuple[str, int], int](int)

    def write(self, report: Report) -> None:
        self.tables = {(database, path): {} for database, paths in TABLES.items() for path in paths}
        ports = [(port, report.port_values(row)) for row, port in enumerate(report.declaration.ports)]
        fastest = max((values.get("speed_gbps", 0) for _, values in ports), default=0)
        cages = defaultdict(list)
        for port, values in ports:
            cages[port.module_serial or port.name].append((port, values))
        next_lane = 0
        for index, members in enumerate(cages.values(), 1):
            for subport, (port, values) in enumerate(members, 1):
                lanes = range(next_lane, next_lane := next_lane + int(values.get("lanes", 4)))
                configured = {"index": str(index), "subport": str(subport if len(members) > 1 else 0)}
                configured |= {"lanes": ",".join(map(str, lanes)), "speed": f"{fastest * 1000:.0f}"}
                self._write_state(port, values, configured)
                self._write_counters(port, values, round(report.declaration.interval_s * 1e6))
            self._write_module(members)
        settings = report.facts.settings if report.facts else {}
        for (port_name, name), value in settings.items():
            self._write_setting(port_name, name, value, settings)

    def _write_setting(self, port: str, name: str, value: str, settings: Mapping[tuple[str, str], str]) -> None:
        """Each class has the priority and the queue of its number."""
        config = {path: table for (database, path), table in self.tables.items() if database == "CONFIG_DB"}
        if name == "mtu":
            self.tables["APPL_DB", "PORT_TABLE"][port]["mtu"] = value
        elif name == "pfc":
            priorities = ",".join(map(str, sorted(numbers_in(value))))
            config["PORT_QOS_MAP"].setdefault(port, {})["pfc_enable"] = priorities
        elif name == "dscp_map":
            classes, map_name = map_in(value), f"MAP_{crc32(value.encode())}"
            config["DSCP_TO_TC_MAP"][map_name] = {str(dscp): str(each) for dscp, each in classes.items()}
            for table in ("TC_TO_PRIORITY_GROUP_MAP", "TC_TO_QUEUE_MAP"):
                config[table]["SAME"] = {str(each): str(each) for each in range(8)}
            names = {"dscp_to_tc_map": map_name, "tc_to_pg_map": "SAME", "tc_to_queue_map": "SAME"}
            config["PORT_QOS_MAP"].setdefault(port, {}).update(names)
            config["WRED_PROFILE"]["MARKING"] = {"ecn": "ecn_all"}
            for dscp in numbers_in(settings.get((port, "ecn_dscps"), "")):
                config["QUEUE"][f"{port}|{classes[dscp]}"] = {"wred_profile": "MARKING"}

    def _write_state(self, port: Port, values: dict[str, float], row: dict[str, str]) -> None:
        row |= {"alias": _alias(port), "description": port.description, "fec": "rs" if values.get("fec", 1) else "none"}
        for name, field in (("admin_up", "admin_status"), ("oper_up", "oper_status")):
            row[field] = "up" if values.get(name, 1) else "down"
        row["flap_count"] = str(values.get("link_transitions", 2 * values.get("link_downs", 0)))
        self.tables["APPL_DB", "PORT_TABLE"][port.name] = row
        running = (
            f"{values['speed_gbps'] * 1000:.0f}" if values.get("speed_gbps") and values.get("oper_up", 1) else "N/A"
        )
        self.tables["STATE_DB", "PORT_TABLE"][port.name] = {"state": "ok", "speed": running}
        if port.neighbor:
            heard = {"lldp_rem_sys_name": port.neighbor.device, "lldp_rem_port_id": port.neighbor.port}
            self.tables["APPL_DB", "LLDP_ENTRY_TABLE"][port.name] = heard

    def _write_counters(self, port: Port, values: dict[str, float], poll_us: int) -> None:
        row = self.tables["COUNTERS_DB", "COUNTERS/Ethernet*"][_alias(port)] = {}
        for name, value in values.items():
            number = re.search(r"\d*$", name)
            digits = number[0] if number else ""
            if field := _PORT_COUNTERS.get(name.removesuffix(digits) + "#" if digits else name):
                row[f"SAI_PORT_STAT_{field.replace('#', digits)}"] = str(value)
            if name.startswith("pfc_rx_frames_p"):  # one frame makes the whole poll count as paused
                key = port.name, int(digits)
                self._estimated_us[key] += poll_us * (value > self._frames.get(key, value))
                self._frames[key] = value
                row[f"EST_PORT_STAT_PFC_{digits}_RX_PAUSE_DURATION_US"] = str(self._estimated_us[key])
        for name, path, field in (
            ("ecn_marked_packets", "COUNTERS/Ethernet*/Queues", "SAI_QUEUE_STAT_WRED_ECN_MARKED_PACKETS"),
            ("pfc_watchdog_events", "COUNTERS/Ethernet*/Pfcwd", "PFC_WD_QUEUE_STATS_DEADLOCK_DETECTED"),
        ):
            if name in values:
                self.tables["COUNTERS_DB", path][f"{_alias(port)}:{_LOSSLESS_QUEUE}"] = {field: str(values[name])}

    def _write_module(self, members: list[tuple[Port, dict[str, float]]]) -> None:
        """Each port of the cage lists every lane of the module."""
        sensors: dict[str, str] = {}
        for way in ("rx", "tx"):
            powers = [power for _, values in members for power in _lane_powers(values, way)]
            sensors |= {f"{way}{lane}power": str(power) for lane, power in enumerate(powers, 1)}
        for port, values in members:
            warmth = {"temperature": str(values.get("module_temp_c", "N/A"))}
            limits = {field: str(values.get(name, "N/A")) for name, field in _LIMITS.items()}
            info = {"serial": port.module_serial, "media_lane_count": str(len(_lane_powers(values, "rx")) or "N/A")}
            self.tables["STATE_DB", "TRANSCEIVER_DOM_SENSOR"][port.name] = sensors | warmth
            self.tables["STATE_DB", "TRANSCEIVER_DOM_THRESHOLD"][port.name] = limits
            vendor, part_number, firmware = (text or "N/A" for text in port.make)
            self.tables["STATE_DB", "TRANSCEIVER_INFO"][port.name] = info | {
                "manufacturer": vendor,
                "model": part_number,
            }
            self.tables["STATE_DB", "TRANSCEIVER_FIRMWARE_INFO"][port.name] = {"active_firmware": firmware}


def _alias(port: Port) -> str:
    return port.aliases[0] if port.aliases else port.name


def _lane_powers(values: dict[str, float], way: str) -> list[float]:
    lanes = [power for name, power in sorted(values.items()) if name.startswith(f"{way}_power_dbm_lane")]
    return lanes or [power for name, power in values.items() if name == f"{way}_power_dbm"]
