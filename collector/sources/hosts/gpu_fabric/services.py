"""The fabric manager, from `systemctl`, the journal and its own log; and IMEX, from `nvidia-imex-ctl -N`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from collector.model.device_settings.nvlink import ServiceState
from collector.model.log_events import plain_log_text
from collector.model.samples import MAX_NAME_LENGTH
from collector.sources.common.host_reading import HostReading

UNIT = "nvidia-fabricmanager"
UNIT_STATES = {
    "active": ServiceState.RUNNING,
    "reloading": ServiceState.RUNNING,
    "failed": ServiceState.FAILED,
    "inactive": ServiceState.STOPPED,
}
_JOURNAL = re.compile(r"(?P<host>[\w.-]{1,128}+) (?P<program>[\w.-]{1,64}+)\[[0-9]++\]: (?P<text>.*)")
_OWN_LOG = re.compile(r"\[(?:INFO|WARNING|ERROR|CRITICAL|FATAL)\] \[tid [0-9]++\] (?P<text>.*)")
_HEADING = re.compile(r"\W{0,8}(?:[ox] )?([\w@.-]{1,128}+)(?<=\.service)(?: - |\s*$)")
_ACTIVE = re.compile(r"\s*+Active(?:: |State=)(\w++)( \(auto-restart)?")
_UNIT_LIST = re.compile(rf"{UNIT}\.service\s++\S++\s++(active|inactive|failed)\s")
_MISMATCH = re.compile(
    r"interface version ([0-9.]{1,20}) (?:don't|doesn't|does not) match with driver version ([0-9.]{0,20}[0-9])"
)
_FATAL = re.compile(r"detected NVSwitch fatal error [0-9]++.*")
# In lower case. The first that a line has counts.
_PHRASES = (
    ("nv_warn_nothing_to_do", ServiceState.NOT_NEEDED),
    ("successfully configured all the available", ServiceState.RUNNING),
    ("match with driver version", ServiceState.FAILED),
    ("failed to acquire required privileges", ServiceState.FAILED),
    ("request to query nvswitch device information", ServiceState.FAILED),
    ("aborting fabric manager", ServiceState.FAILED),
)
_OF_SYSTEMD = (
    ("failed to start", ServiceState.FAILED),
    ("failed with result", ServiceState.FAILED),
    ("started ", ServiceState.RUNNING),
    ("stopped ", ServiceState.STOPPED),
)
_IMEX_NODE = re.compile(r"(?m)^[ \t]*+Node #([0-9]{1,3})\s++[-*] ++([\w.:-]{1,128}+)[ *]*+- \*?([A-Z_]++)([^\n]*+)")
_IMEX_ROW = re.compile(r"(?m)^[ \t]*+([0-9]{1,3})((?:[ \t]++[*!]{0,2}[A-Z][*!]{0,2}(?!\w))++)[ \t]*+$")


@dataclass(slots=True)
class _ManagerUnit:
    state: str = ""
    unit_state: str = ""  # as systemd has it now, which the lines of the past do not change
    reason: str = ""
    switch_error: str = ""

    def read_own(self, text: str) -> None:
        lowered = text.lower()
        if found := _FATAL.search(text):
            self.switch_error = self.switch_error or found[0]
        elif state := next((state for words, state in _PHRASES if words in lowered), None):
            versions = _MISMATCH.search(text)
            self.state = state
            self.reason = f"its version is {versions[1]}, and the driver's is {versions[2]}" if versions else text
            self.switch_error = "" if state is ServiceState.RUNNING else self.switch_error

    def read_systemd(self, text: str) -> None:
        state = next((state for words, state in _OF_SYSTEMD if words in text.lower()), None)
        if state and self.state != ServiceState.NOT_NEEDED:
            self.state, self.reason = state, self.reason if self.state == ServiceState.FAILED else ""

    def settings(self) -> dict[tuple[str, str], str]:
        state = self.state if self.state == ServiceState.NOT_NEEDED else self.unit_state or self.state
        reason = self.reason if state == self.state == ServiceState.FAILED else ""
        stated = {"fabric_manager": state, "fabric_manager_error": reason, "nvswitch_error": self.switch_error}
        return {("", name): plain_log_text(text)[:MAX_NAME_LENGTH] for name, text in stated.items() if text}


def read_fabric_manager(text: str, command: str) -> list[HostReading]:
    if re.search(rf"\bis-(?:active|failed)\s+{UNIT}\S*\s*$", command) and text.strip() in UNIT_STATES:
        return [HostReading(settings={("", "fabric_manager"): UNIT_STATES[text.strip()]})]
    return read_fabric_manager_log([text], bool(re.search(rf"systemctl \w+ {UNIT}\S*(?: -| \||$)", command)))


def read_fabric_manager_log(blocks: Iterable[str], is_its_unit: bool = False) -> list[HostReading]:
    """`is_its_unit` tells whose status a text without the unit's heading is."""
    services: dict[str, _ManagerUnit] = {}
    own = _ManagerUnit()  # from the lines that name no host
    is_recognised = False
    for line in _lines_of_note(blocks):
        if found := _OWN_LOG.search(line):
            own.read_own(found["text"])
            is_recognised = True
        elif "]: " in line and (found := _JOURNAL.search(line)):
            if "fabricmanager" in found["program"]:
                services.setdefault(found["host"], _ManagerUnit()).read_own(found["text"])
            elif found["program"] == "systemd" and re.search("(?i)fabric ?manager", found["text"]):
                services.setdefault(found["host"], _ManagerUnit()).read_systemd(found["text"])
        elif f"{UNIT}.service could not be found" in line:
            own.unit_state = ServiceState.STOPPED
        elif found := _UNIT_LIST.search(line):
            own.unit_state = UNIT_STATES[found[1]]
        elif found := _HEADING.match(line):
            is_its_unit = found[1] == f"{UNIT}.service"
        elif is_its_unit and (found := _ACTIVE.match(line)):
            own.unit_state = ServiceState.FAILED if found[2] else UNIT_STATES.get(found[1], "")
        elif "fabric manager" in line and _MISMATCH.search(line):
            own.read_own(line)
    if len(services) == 1:
        next(iter(services.values())).unit_state, own.unit_state = own.unit_state, ""
    readings = [HostReading(host, each.settings()) for host, each in services.items()]
    return readings + [HostReading(settings=own.settings())] * (is_recognised or bool(own.settings()))


def _lines_of_note(blocks: Iterable[str]) -> Iterator[str]:
    """A busy log is mostly of multicast groups, and a journal of other programs."""
    for block in blocks:
        for line in block.splitlines():
            if "[tid " in line or "abric" in line or "Active" in line or ".service" in line:
                yield line[:600]


def read_imex(text: str, command: str) -> HostReading | None:
    """The legend's words are no findings. Where the table comes several times, the last counts."""
    table = text[max(text.rfind("Nodes:"), 0) :]
    nodes, domain = _IMEX_NODE.findall(table), re.search(r"Domain State: *+(UP|DOWN|DEGRADED)", table)
    if not (nodes or domain):
        return None
    names = {
        number: named[1] if (named := re.search(r"Hostname: (\w[\w.-]*)", rest)) else address
        for number, address, _, rest in nodes
    }
    out = [number for number, _, state, _ in nodes if not "READY".startswith(state)]
    broken = Counter[str]()
    for near, cells in _IMEX_ROW.findall(table):
        for far, cell in enumerate(cells.split()):
            if cell.strip("*") != "C":
                broken.update((near, str(far)))
    # A node that is cut off spoils one cell in each other node's row, and all of its own.
    most = max(broken.values(), default=0)
    out = out or [number for number, count in broken.items() if count == most]
    unready = ""
    for name in (names.get(number, f"#{number}") for number in out):
        unready += f" {name}" if len(unready) + len(name) < MAX_NAME_LENGTH else ""
    return HostReading(
        settings={("", "imex_domain"): domain[1].lower() if domain else "", ("", "imex_unready"): unready.strip()}
    )
