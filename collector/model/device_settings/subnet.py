"""What an InfiniBand port knows of its subnet manager and its partitions, and what a manager's log says."""

import re
from collections.abc import Sequence
from enum import StrEnum

from collector.model.device_settings.spec import Effect, SettingScope, SettingSpec
from collector.model.gap_remedies import PARTITIONS

_PORT, _DEVICE = SettingScope.PORT, SettingScope.DEVICE
FULL_MEMBER, LIMITED_MEMBER, FULL_ELSEWHERE = "full", "limited", "limited at index 0"
_FULL_BIT = 0x8000


class ManagerState(StrEnum):
    MASTER = "master"
    STANDBY = "standby"
    DISCOVERING = "discovering"
    INACTIVE = "inactive"
    SILENT = "silent"


class LoggedState(StrEnum):
    STARTING = "starting"
    MASTER = "master"
    STANDBY = "standby"
    STOPPED = "stopped"  # while it was the master
    PORT_DOWN = "port down"
    FAILING = "failing"  # to set the subnet up
    OTHER_KEY = "other sm_key"  # it is a master, and ignores a manager whose key differs


def membership(pkeys: Sequence[str]) -> str:
    """Of a port's table from index 0, which is the one that NCCL uses by default. Empty where that is not set."""
    keys = [int(key, 16) if re.fullmatch("(?i)0x[0-9a-f]{1,4}", key) else 0 for key in pkeys]
    if not (keys and keys[0] % _FULL_BIT):
        return ""
    return FULL_MEMBER if keys[0] > _FULL_BIT else FULL_ELSEWHERE if max(keys) > _FULL_BIT else LIMITED_MEMBER


ROWS = {
    "sm_lid": SettingSpec("subnet manager's LID", int, _PORT, former="former_sm_lid"),  # 0: it never had one
    "former_sm_lid": SettingSpec("former subnet manager's LID", int, _PORT),
    "sm_guid": SettingSpec("subnet manager's GUID", str, _PORT),
    "sm_state": SettingSpec("subnet manager's state", str, _PORT),
    # Of managers that were each asked, and each said that it is the master.
    "sm_master_lid": SettingSpec("master's LID", int, _PORT, former="sm_rival_lid"),
    "sm_rival_lid": SettingSpec("second master's LID", int, _PORT),
    "opensm_state": SettingSpec("state of OpenSM", str, _DEVICE),
    "opensm_took_over": SettingSpec("time of OpenSM's takeover", str, _DEVICE),
    # Two limited members cannot talk to each other. A fleet may agree to use a partition at another index.
    "pkey_membership": SettingSpec(
        "partition membership",
        str,
        _PORT,
        "pkey",
        "read the GUID of {port} with `ibstat {adapter}`. In the subnet manager's partitions.conf, list it as"
        " `GUID=full` in the jobs' partition, with the flag `indx0`, and there run `pkill -HUP -x opensm`",
        wrong={LIMITED_MEMBER: FULL_MEMBER},
        effect=Effect.LOSES_PACKETS,
        never_expected=(LIMITED_MEMBER, FULL_ELSEWHERE),
        only_on={"link_layer": "infiniband"},
        read_with=PARTITIONS,
    ),
}
