"""The saved output of `sminfo`, `saquery SMIR` and `smpquery`."""

import re

from collector.model.device_settings.subnet import ManagerState, membership
from collector.parsing.sminfo import ManagerAnswer, manager_records, masters_settings, sminfo_answers
from collector.sources.common.host_reading import DEFAULT_IB_PORT, HostReading
from collector.sources.common.readings import PortReading, blocks, records
from collector.sources.hosts.rdma_state import manager_lid, set_state
from collector.topology.adapters import adapter_port

_ADAPTER = re.compile(r"\s(?:-C\s*|--Ca[ =])(\S+)")
_PORT = re.compile(r"\s(?:-P\s*|--Port[ =])(\S+)")
_WITH_VALUE = re.compile(r"\s(?:-[CPtyzspa]\s*|--(?:Ca|Port|timeout|m_key|config|state|priority|activity)[ =])\S+")
_SMINFO = re.compile(r"\bsminfo\b([^|;&'\"]{0,200})")
_REDIRECTION = re.compile(r"\s[0-9&]?>++[ &]?[^\s;]++")
_DENIED = "whether the subnet manager answers: sminfo needs an InfiniBand port, and usually root"
_UNCLEAR = "which subnet each manager is of: save each run of sminfo or saquery with its own command line"
_HEADING = re.compile(r"# Port info: (?:Lid ([0-9]{1,5})|DR path[^\n]{0,60}; ([0-9,]{1,200})) port ([0-9]{1,3})")
_PKEYS = re.compile(r"(?m)^[ \t]*+([0-9]{1,5}):((?: ++0x[0-9a-fA-F]{4}\b){1,8})")


def read_sminfo(text: str, command: str) -> list[HostReading]:
    """One reading for each answer, so that a master that changes between two of them shows."""
    answers, calls = sminfo_answers(text), _SMINFO.findall(_REDIRECTION.sub("", command))
    if not answers:
        return [HostReading(unread=[_DENIED])] * ("sminfo: iberror: failed: Failed to open" in text)
    if not calls:
        return _of_unknown_calls(answers)
    calls *= len(answers) if len(calls) == 1 else 1
    if len(calls) != len(answers):
        return [HostReading(unread=[_UNCLEAR])]
    return [_of_call(answer, call) for answer, call in zip(answers, calls, strict=True)]


def _of_call(answer: ManagerAnswer, arguments: str) -> HostReading:
    if not (port := _asked_through(arguments)):
        return HostReading(unread=[_UNCLEAR])
    # Silence or a standby at some address says nothing of the port's own manager.
    has_address = any(not word.startswith("-") for word in _WITH_VALUE.sub("", arguments).split())
    return _of_port(port, masters_settings([answer]) if has_address else answer.settings)


def _of_unknown_calls(answers: list[ManagerAnswer]) -> list[HostReading]:
    """Two masters may be those of two subnets, and a standby may have been asked by its address."""
    usual = [each for each in answers if each.state in (ManagerState.MASTER, ManagerState.SILENT)]
    if len({each.guid for each in usual} - {""}) > 1 or not usual:
        return [HostReading(unread=[_UNCLEAR])]
    return [_of_port(DEFAULT_IB_PORT, each.settings) for each in usual]


def read_manager_records(text: str, command: str) -> list[HostReading]:
    """A listing is of one subnet. Where a manager comes again, its later record counts."""
    managers, port = manager_records(text), _asked_through(command)
    if not managers:
        return []
    if not port or command.count("saquery") > 1:
        return [HostReading(unread=[_UNCLEAR])]
    latest = {each.guid: each for each in managers}
    masters = [each for each in latest.values() if each.state is ManagerState.MASTER]
    settings = masters_settings(masters) if len(masters) > 1 else masters[0].settings if masters else {}
    return [_of_port(port, settings)]


def read_port_info(text: str, command: str) -> list[HostReading | PortReading]:
    """Of `smpquery portinfo`, whole or as grep left it."""
    readings: list[HostReading | PortReading] = []
    for block in blocks(re.sub(r":\.{2,}+", ": ", text), "# Port info:"):
        heading = _HEADING.search(block[:400])
        lid, path, number = heading.groups() if heading else (None, "0", "")
        port = _asked_through(command) if path == "0" else f"{f'lid{lid}' if lid else path}/{number}"
        for fields in records(block, lambda label: label in ("lid", "linkstate")):
            if port and "physlinkstate" in fields and "linkstate" in fields:
                state, physical = fields["linkstate"], fields["physlinkstate"]
                set_state(reading := PortReading(port), state, physical, "", "infiniband")
                # Only a switch's port 0 has a LID, and knows the manager's.
                knows_manager = path == "0" or fields.get("lid", "0") != "0"
                told = manager_lid(reading, fields.get("smlid", "")) if knows_manager else ""
                readings += [reading, _of_port(port, {"sm_lid": told})]
    return readings


def read_partitions(text: str, command: str) -> HostReading | None:
    """Of `smpquery pkeys`, where it asked this host's own port: a switch's table is no host's."""
    rows = _PKEYS.findall(text)
    if [first for first, _ in rows].count("0") != 1 or not (port := _asked_through(command)):
        return None
    if not re.search(r"\s(?:-D|--Direct)\b.*\s0(?:\s|$)", command):
        port = f"lid{found[1]}" if (found := re.search(r"(?i)pkey\w* +([0-9]{1,5})\b", command)) else port
    return _of_port(port, {"pkey_membership": membership([key for _, keys in rows for key in keys.split()])})


def _asked_through(command: str) -> str | None:
    """None where the shell chose the adapter, as in a loop."""
    adapter, number = _ADAPTER.search(command), _PORT.search(command)
    if any(found and not re.fullmatch(r"[\w.-]{1,64};?", found[1]) for found in (adapter, number)):
        return None
    return (
        adapter_port(adapter[1].rstrip(";"), number[1].rstrip(";") if number else "1") if adapter else DEFAULT_IB_PORT
    )


def _of_port(port: str, settings: dict[str, str]) -> HostReading:
    return HostReading(settings={(port, name): text for name, text in settings.items()})
