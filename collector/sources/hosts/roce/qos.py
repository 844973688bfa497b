"""PFC, trust, DSCP maps and traffic classes, as `mlnx_qos`, `dcb` and `cma_roce_tos` print them."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from collector.model.catalogue import PRIORITIES
from collector.model.roce_values import DEFAULT_PRIORITIES, DSCPS, OFF, map_text, numbers_text
from collector.parsing.json_output import json_documents
from collector.sources.common.host_reading import UNNAMED_PORT, HostReading
from collector.sources.common.readings import items, members
from collector.topology.adapters import adapter_port

_MLNX_QOS = re.compile(
    r"(?im)^[ \t]*+(?:priority trust state:[ \t]*+(?P<trust>dscp|pcp)"
    r"|(?P<dscp_map>(?:prio:[0-7][ \t]++dscp:[0-9, \t]*+\s*+)++)"
    r"|enabled(?P<pfc>(?:[ \t]++[01]\b){8}))"
)
_LONGEST_MAP = 4096
_DCB = re.compile(r"(?m)^[ \t]*+(prio-pfc|dscp-prio)((?:[ \t]++\w{1,8}:\w{1,3})*+)")
_DCB_APP_COMMAND = re.compile(r"dcb(?: +-\S+)* +app +show +dev +[^\s;$]+(?: +dscp-prio)? *(?:$|;|&&)")
_DSCP_NAMES = {
    "default": 0,
    "ef": 46,
    **{f"cs{group}": 8 * group for group in range(8)},
    **{f"af{group}{drop}": 8 * group + 2 * drop for group in range(1, 5) for drop in range(1, 4)},
    **{str(dscp): dscp for dscp in DSCPS},
}
_ECN_LINE = re.compile(r"/sys/class/net/([\w.-]{1,15})/ecn/roce_[nr]p/enable/([0-7]) = ([01])")
_CLASS_LINE = re.compile(r"/sys/class/infiniband/([\w.-]{1,63})/tc/([0-9]{1,3})/traffic_class = ?(.{0,80})")


def read_mlnx_qos(text: str, _command: str = "") -> list[HostReading]:
    found = []
    for each in _MLNX_QOS.finditer(text):
        if each["trust"]:
            found.append({"trust": each["trust"].lower()})
        elif each["pfc"]:
            found.append({"pfc": numbers_text(at for at, flag in enumerate(each["pfc"].split()) if flag == "1")})
        else:
            found.append({"dscp_map": _of_dscp2prio(each["dscp_map"][:_LONGEST_MAP])})
    readings = _one_for_each_port(found)
    if len(readings) == 1:
        _add_quoted_files(readings[0], text)
    return readings


def read_dcb(text: str, command: str) -> list[HostReading]:
    """An adapter trusts DSCP exactly when it has a DSCP entry, so `dcb app show` says much by printing nothing."""
    found = [_of_dcb_line(key, dict(re.findall(r"(\w+):(\w+)", pairs.lower()))) for key, pairs in _DCB.findall(text)]
    if '_pfc"' in text or '_prio"' in text:
        found += [settings for document in json_documents(text) for settings in _of_dcb_json(document)]
    has_failed = re.search(r"(?i)not (?:supported|found)|no such|cannot|denied|error|usage|what is", text[:2000])
    if not has_failed and not any("trust" in each for each in found):
        asked = len(_DCB_APP_COMMAND.findall(command))
        found += [{"trust": "pcp"}] * asked
    if command.count("dcb ") == len(found):  # the command line names the port of each
        return [_unnamed(each) for each in found]
    return _one_for_each_port(found)


def read_cma_roce_tos(text: str, command: str) -> HostReading | None:
    """It prints a bare number, so only its command line says what that is."""
    calls, numbers = command.split("cma_roce_tos")[1:], re.findall(r"(?m)^[ \t]*+([0-9]{1,3})[ \t]*+$", text)
    if not calls or len(calls) != len(numbers):
        return None
    reading = HostReading()
    for call, tos in zip(calls, numbers, strict=True):
        adapter, port = (re.match(rf"[^;&|]*? -{flag} *([\w.-]+)", call) for flag in "dp")
        if adapter or "$" not in call:
            name = adapter_port(adapter[1] if adapter else "mlx5_0", port[1] if port else 1)
            reading.settings[name, "rdma_cm_traffic_class"] = tos
    return reading if reading.settings else None


def forced_class(content: str) -> str:
    """Of the file `traffic_class`. Its other lines are for single addresses, and then no one class holds."""
    found = re.search(r"Global tclass=([0-9]{1,3})\b", content)
    return found[1] if found else "" if content.strip() else OFF


def ecn_by_priority(switches: Iterable[tuple[str, str]]) -> str:
    """From pairs of a priority and its 0 or 1. The sender and the receiver have one each, and both must be on."""
    known = ((int(priority), int(flag)) for priority, flag in switches if flag in ("0", "1"))
    return map_text(dict(sorted(known, reverse=True)))


def trusted_map(priorities: dict[int, int]) -> dict[str, str]:
    return {"trust": "dscp", "dscp_map": _with_default_map(priorities)} if priorities else {"trust": "pcp"}


@lru_cache(maxsize=64)  # a fleet has few
def _of_dscp2prio(text: str) -> str:
    rows = re.findall(r"(?i)prio:([0-7])\s++dscp:([0-9, \t]*)", text)
    pairs = ((dscp, priority) for priority, dscps in rows for dscp in re.findall(r"\b[0-9]{1,2}\b", dscps))
    return _with_default_map({int(dscp): int(priority) for dscp, priority in pairs if int(dscp) in DSCPS})


def _with_default_map(priorities: dict[int, int]) -> str:
    return map_text(DEFAULT_PRIORITIES | priorities)


def _of_dcb_line(key: str, pairs: dict[str, str]) -> dict[str, str]:
    if key == "prio-pfc":
        flags = [pairs.get(str(priority)) for priority in PRIORITIES]
        is_whole = set(flags) <= {"on", "off"}
        return {"pfc": numbers_text(at for at, flag in enumerate(flags) if flag == "on") if is_whole else ""}
    known = {name: int(priority) for name, priority in pairs.items() if priority in map(str, PRIORITIES)}
    return trusted_map({_DSCP_NAMES[name]: priority for name, priority in known.items() if name in _DSCP_NAMES})


def _of_dcb_json(document: object) -> Iterator[dict[str, str]]:
    for entry in map(members, items(document) or [document]):
        if flags := items(entry.get("prio_pfc")):
            words = {str(at): "on" if flag in (True, "on") else "off" for at, flag in enumerate(flags)}
            yield _of_dcb_line("prio-pfc", words)
        if "dscp_prio" in entry:
            pairs = (pair for pair in map(items, items(entry["dscp_prio"])) if len(pair) > 1)
            yield _of_dcb_line("dscp-prio", {str(pair[0]).lower(): str(pair[1]) for pair in pairs})


def _one_for_each_port(found: Iterable[dict[str, str]]) -> list[HostReading]:
    """A setting that comes again is the next port's."""
    ports: list[dict[str, str]] = []
    for settings in found:
        if not ports or ports[-1].keys() & settings.keys():
            ports.append({})
        ports[-1] |= settings
    return list(map(_unnamed, ports))


def _unnamed(settings: dict[str, str]) -> HostReading:
    return HostReading(settings={(UNNAMED_PORT, name): text for name, text in settings.items()})


def _add_quoted_files(reading: HostReading, text: str) -> None:
    """Scripts that set a port up follow `mlnx_qos` with lines of `path = content`, whose paths name the port."""
    ecn, forced = _ECN_LINE.findall(text), _CLASS_LINE.findall(text)
    netdevs = {netdev for netdev, _, _ in ecn}
    if len(netdevs) > 1 or len(forced) > 1 or not (ecn or forced):
        return
    names = (*(adapter_port(adapter, port) for adapter, port, _ in forced), *netdevs)
    settings = {name: value for (_, name), value in reading.settings.items()}
    settings["ecn"] = ecn_by_priority((priority, flag) for _, priority, flag in ecn)
    settings["traffic_class"] = forced_class(forced[0][2]) if forced else ""
    settings["rdma_cm_traffic_class"] = tos[1] if (tos := re.search(r"cma_roce_tos: ?([0-9]{1,3})\b", text)) else ""
    reading.settings = {(names[0], name): value for name, value in settings.items()}
    reading.same_ports.append(names)
