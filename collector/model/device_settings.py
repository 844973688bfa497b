"""The catalogue of settings. Their names are public: on the wire, in recordings and in history."""

from enum import StrEnum
from typing import NamedTuple

from collector.model.errors import InputError
from collector.model.samples import MAX_NAME_LENGTH


class SettingScope(StrEnum):
    PORT = "port"
    DEVICE = "device"


class SettingSpec(NamedTuple):
    title: str  # within a sentence
    type: type[int] | type[str]
    scope: SettingScope
    cause: str  # of the `misconfigured` alert
    remedy: str  # a command for a host, with {value} and {netdev}
    # For a size, of which only too little is a fault: the values at which it begins to make a difference.
    steps: tuple[int, ...] = ()


SETTINGS = {
    # RoCE sends the largest payload of 256 to 4096 bytes that fits beside 96 bytes of headers.
    "mtu": SettingSpec(
        "MTU", int, SettingScope.PORT, "mtu", "ip link set dev {netdev} mtu {value}", (352, 608, 1120, 2144, 4192)
    ),
    # The name that commands need. It has no cause, so it is not compared.
    "netdev": SettingSpec("netdev", str, SettingScope.PORT, "", ""),
}


def checked_setting(name: str, text: str) -> str:
    """One spelling for each value."""
    if SETTINGS[name].type is int:
        if not (text.isascii() and text.isdecimal() and len(text) <= 15):
            raise InputError(f"{name} {text[:40]!r} is not a whole number of up to 15 digits")
        return str(int(text))
    if not (0 < len(text) <= MAX_NAME_LENGTH and text.isprintable()):
        raise InputError(f"{name} {text[:40]!r} must be 1 to {MAX_NAME_LENGTH} printable characters")
    return text
