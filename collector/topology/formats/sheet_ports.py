"""The ports of vendors' sheets, under the names that the devices give them."""

import re
from collections.abc import Iterable

from collector.model.catalogue import Role
from collector.model.errors import InputError
from collector.model.samples import Endpoint
from collector.topology.names import device_key, same_device
from collector.topology.roles import role_from_names

_WORDED = re.compile(r"port ?(\d[\d/]*)", re.IGNORECASE)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(
    rf"\d{{4}}-\d\d-\d\d.*|\d\d?[/.]\d\d?[/.](?:19|20)\d\d|\d\d?[- ]{_MONTH}(?:-\d+)?|{_MONTH}[- ]\d\d?", re.IGNORECASE
)
_MOST_ADAPTERS = 24


def refuse_date(port: str) -> None:
    if _DATE.fullmatch(port):
        raise InputError(
            f"the port {port[:20]!r} is a date, which a spreadsheet makes of 1/3; "
            "format the column as text, and enter the ports again"
        )


def unworded(end: Endpoint) -> tuple[Endpoint, Role | None]:
    """`Port 7` is 7. A port that repeats its device's name is the node description of a host's adapter."""
    if worded := _WORDED.fullmatch(end.port):
        return Endpoint(end.device, worded[1]), None
    host, _, adapter = end.port.partition(" ")
    if adapter and same_device(host, end.device):
        return Endpoint(end.device, adapter.strip()), Role.HOST
    return end, None


def switches_among(cables: Iterable[tuple[Endpoint, Endpoint]]) -> set[str]:
    """By device key. The second end is always a switch's, and so is the first on a sheet of uplinks."""
    switches = set()
    for near, far in cables:
        switches.add(device_key(far.device))
        is_of_a_switch = not _is_adapter_number(near.port) and near.port.lower().startswith(("sw", *"0123456789"))
        if is_of_a_switch or role_from_names(near.device, ()) not in (None, Role.HOST):
            switches.add(device_key(near.device))
    return switches


def numbered_adapter(end: Endpoint) -> Endpoint:
    if end.port == "0":
        raise InputError("adapters are counted from 1, which is mlx5_0; there is no adapter 0")
    return Endpoint(end.device, f"mlx5_{int(end.port) - 1}") if _is_adapter_number(end.port) else end


def _is_adapter_number(port: str) -> bool:
    return port.isdecimal() and len(port) <= 2 and int(port) <= _MOST_ADAPTERS
