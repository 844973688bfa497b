"""What OpenSM's log says of the manager that wrote it, since it last started."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from collector.model.device_settings.subnet import LoggedState
from collector.sources.common.host_reading import HostReading

# In its own file, or through syslog.
_LINE = re.compile(
    r"(?m)^[^\n]{0,40}?(?P<time>(?:[A-Z][a-z]{2} ++[0-9]{1,2} |[0-9-]{10}T)"
    r"(?P<clock>[0-9]{2}:[0-9]{2}:[0-9]{2}))\S{0,20}+ "
    r"(?:[0-9]{1,6} \[[0-9A-Fa-f]{1,16}\] 0x[0-9A-Fa-f]{2} ->"
    r"|(?P<host>[\w.-]{1,128}+) (?i:opensm)\[[0-9]++\]:) ++(?P<text>[^\n]{0,300})"
)
_STATES = {
    "Entering MASTER state": LoggedState.MASTER,
    "SUBNET UP": LoggedState.MASTER,
    "Entering STANDBY state": LoggedState.STANDBY,
    "Errors during initialization": LoggedState.FAILING,
    "SM port is down": LoggedState.PORT_DOWN,
    "SM port is up": LoggedState.STARTING,
}
_BANNER = re.compile(r"OpenSM [0-9]")
_IN_CHARGE = (LoggedState.MASTER, LoggedState.FAILING, LoggedState.OTHER_KEY)
_HANDOVER_S = 60  # a manager of higher priority is handed the subnet as soon as it has started


@dataclass(slots=True)
class _Manager:
    state: LoggedState = LoggedState.STARTING
    standby_since: int | None = None  # in seconds of the day
    lost_master: bool = False
    met_other_key: bool = False  # in the present sweep
    took_over: str = ""

    def read(self, time: str, clock: str, text: str) -> None:
        if "non-matching sm_key" in text:
            self.met_other_key = True
            self.state = LoggedState.OTHER_KEY if self.state in _IN_CHARGE else self.state
        elif "(SMInfo)" in text and "IB_TIMEOUT" in text:
            self.lost_master = self.state is not LoggedState.MASTER
        elif "Exiting SM" in text:
            self.state = LoggedState.STOPPED if self.state in _IN_CHARGE else LoggedState.STANDBY
        elif state := next((state for words, state in _STATES.items() if words in text), None):
            self._enter(
                state, time, sum(int(part) * unit for part, unit in zip(clock.split(":"), (3600, 60, 1), strict=True))
            )
            if text.startswith("SUBNET UP"):
                self.met_other_key = False

    def _enter(self, state: LoggedState, time: str, seconds: int) -> None:
        if state is LoggedState.STANDBY:
            self.standby_since, self.lost_master, self.took_over = seconds, False, ""
        elif state is LoggedState.MASTER and self.standby_since is not None:
            if self.lost_master or (seconds - self.standby_since) % 86_400 > _HANDOVER_S:
                self.took_over = " ".join(time.split())
            self.standby_since = None
        self.state = LoggedState.OTHER_KEY if state is LoggedState.MASTER and self.met_other_key else state


def read_log(blocks: Iterable[str]) -> list[HostReading]:
    managers: dict[str, _Manager] = {}
    for line in (line for block in blocks for line in _LINE.finditer(block)):
        host = line["host"] or ""
        if host not in managers or _BANNER.match(line["text"]):
            managers[host] = _Manager()
        managers[host].read(line["time"], line["clock"], line["text"])
    return [
        HostReading(host, {("", "opensm_state"): each.state, ("", "opensm_took_over"): each.took_over})
        for host, each in managers.items()
    ]
