"""InfiniBand's speeds, widths, states and FEC codes, as its tools spell and number them.

Each function gives values by catalogue name, and none for a code that it does not know.
"""

import re
from typing import TypeAlias

from collector.model.catalogue import Fec

Values: TypeAlias = dict[str, float]

# The nominal rates by which links are sold and that sysfs reports: 4x NDR is 400 Gb/s.
LANE_GBPS = {"SDR": 2.5, "DDR": 5, "QDR": 10, "FDR10": 10, "FDR": 14, "EDR": 25, "HDR": 50, "NDR": 100, "XDR": 200}
_SIGNALLING_RATES = {14.0625: "FDR", 25.78125: "EDR", 53.125: "HDR", 106.25: "NDR", 212.5: "XDR"}
# PortInfo's numbers, as ibdiagnet writes them. The highest speed bit counts: an NDR port sets that of QDR too.
_PORT_INFO_SPEEDS = {
    1 << 24: "XDR",
    1 << 11: "NDR",
    1 << 10: "HDR",
    1 << 9: "EDR",
    1 << 8: "FDR",
    1 << 16: "FDR10",
    4: "QDR",
    2: "DDR",
    1: "SDR",
}
PORT_INFO_LANES = {1: 1, 2: 4, 4: 8, 8: 12, 16: 2}
PORT_INFO_FEC = {0: "none", 2: "528", 3: "271", 4: "544", 13: "544 plr", 14: "271 plr"}
# The numbers of the PHY's registers, which UFM Telemetry passes on. They differ from PortInfo's.
PHY_SPEEDS = {1 << bit: name for bit, name in enumerate(LANE_GBPS)}
PHY_FEC = {0: "none", 2: "528", 3: "271", 7: "544", 12: "544 plr", 13: "271 plr", 14: "272 plr"}

_SPEED_NAME = re.compile(r"(?<![A-Z])(FDR10|[SDQFEHNX]DR)")
_FEC_NAMES = (
    (Fec.RS544, re.compile(r"544|kp4")),
    (Fec.RS272, re.compile(r"272|(?<![a-z])ell")),
    (Fec.RS271, re.compile(r"271|(?<![a-z])ll")),
    (Fec.RS528, re.compile(r"528|kr4|^std.rs$")),
    (Fec.NONE, re.compile(r"^no(ne|.?fec)$")),
)
_PORT_STATES: dict[str, Values] = {
    "1 down dwn": {"oper_up": 0},
    "2 ini init initialize 3 arm armed": {"oper_up": 1, "subnet_active": 0},
    "4 act active": {"oper_up": 1, "subnet_active": 1},
}
_PHYSICAL_STATES: dict[str, Values] = {
    "1 sleep 2 poll polling 4 portconfigurationtraining 7 phytest": {"admin_up": 1, "oper_up": 0},
    "3 disable disabled": {"admin_up": 0, "oper_up": 0},
    "5 linkup 6 linkerrorrecovery": {"admin_up": 1, "oper_up": 1},
}


def port_state(text: str) -> Values:
    return _state(_PORT_STATES, text)


def physical_state(text: str) -> Values:
    return _state(_PHYSICAL_STATES, text)


def fec_mode(text: str) -> Values:
    """From a name such as `MLNX_RS_271_257_PLR`. With PLR the link sends again what FEC could not mend."""
    name = text.strip().lower()
    code = next((code for code, pattern in _FEC_NAMES if pattern.search(name)), None)
    return {} if code is None else {"fec": int(code), "link_retry": int("plr" in name)}


def lane_gbps(text: str) -> float | None:
    """From a name such as `NDR`, or a lane's rate, nominal (`100`) or on the wire (`106.25`)."""
    if found := _SPEED_NAME.search(text.upper()):
        return LANE_GBPS[found[1]]
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,9})?", text):
        return None
    rate = float(text)
    return rate if rate in LANE_GBPS.values() else LANE_GBPS.get(_SIGNALLING_RATES.get(rate, ""))


def port_info_speed(bits: int) -> str:
    return next((name for bit, name in _PORT_INFO_SPEEDS.items() if bits & bit), "")


def link_rate(lanes: int | None, speed: str) -> Values:
    if not lanes:
        return {}
    gbps = lane_gbps(speed)
    return {"lanes": lanes, "speed_gbps": float(lanes * gbps)} if gbps else {"lanes": lanes}


def _state(states: dict[str, Values], text: str) -> Values:
    word = re.sub(r"[\s_-]", "", text.lower())
    return next((dict(values) for words, values in states.items() if word in words.split()), {})
