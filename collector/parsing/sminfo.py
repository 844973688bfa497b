"""What `sminfo` and `saquery` say of subnet managers."""

import re
from typing import NamedTuple

from collector.model.device_settings.subnet import ManagerState

_STATES = (ManagerState.INACTIVE, ManagerState.DISCOVERING, ManagerState.STANDBY, ManagerState.MASTER)
_ANSWER = re.compile(
    r"sm\s++lid\s++([0-9]{1,5})\s++sm\s++guid\s++0x([0-9a-f]{1,16}),?\s++activity\s++count\s++-?[0-9]++"
    r"\s++priority\s++[0-9]++\s++state\s++([0-3])\b"
    r"|sminfo: iberror: (?:\[pid [0-9]++\] \w++: )?failed: (?:sminfo )?query",
    re.IGNORECASE,
)
_UNANSWERED = re.compile(r"_do_madrpc failed|failed: (?:sminfo )?query")
_RECORD_FIELD = re.compile(r"(?im)^[ \t]*+(LID|GUID|SMState)\.++(0x[0-9a-f]{1,16}|[0-9]{1,5})\b")
_MANAGER_PORT = re.compile(r"EndPortLid\.++([0-9]{1,5})")


class ManagerAnswer(NamedTuple):
    state: ManagerState
    lid: int = 0
    guid: str = ""  # of the manager's port

    @property
    def settings(self) -> dict[str, str]:
        """Of the port that asked for its own manager."""
        return {"sm_state": self.state, "sm_lid": str(self.lid or ""), "sm_guid": self.guid}


def sminfo_answers(text: str) -> list[ManagerAnswer]:
    return [
        ManagerAnswer(_STATES[int(state)], int(lid), f"0x{int(guid, 16):016x}")
        if state
        else ManagerAnswer(ManagerState.SILENT)
        for lid, guid, state in _ANSWER.findall(text)
    ]


def went_unanswered(complaint: str) -> bool:
    """The query was sent. A program that may not open its device complains in other words."""
    return bool(_UNANSWERED.search(complaint))


def manager_records(text: str) -> list[ManagerAnswer]:
    """Of `saquery SMIR`."""
    managers = []
    for record in text.split("SMInfoRecord dump")[1:]:
        fields = {
            name.lower(): int(value, 16 if "x" in value.lower() else 10)
            for name, value in _RECORD_FIELD.findall(record)[:3]
        }
        if len(fields) == 3 and fields["smstate"] < len(_STATES):
            managers.append(ManagerAnswer(_STATES[fields["smstate"]], fields["lid"], f"0x{fields['guid']:016x}"))
    return managers


def manager_lids(text: str) -> list[int]:
    """Of `saquery -s`: the ports on which a manager runs."""
    return list(dict.fromkeys(map(int, _MANAGER_PORT.findall(text.partition("IsSMdisabled")[0]))))


def masters_settings(managers: list[ManagerAnswer]) -> dict[str, str]:
    """For managers that are known to be of one subnet."""
    lids = {each.guid: each.lid for each in managers if each.state is ManagerState.MASTER}
    return dict(zip(("sm_master_lid", "sm_rival_lid"), map(str, sorted(lids.values())), strict=False))
