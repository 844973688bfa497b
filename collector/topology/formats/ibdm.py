"""IBDM's `.topo`: a line `TYPE NAME` for each system, and under it `PORT -> TYPE NAME PORT` for each cable."""

import re

from collector.model.catalogue import Role
from collector.model.errors import InputError
from collector.model.samples import Endpoint
from collector.parsing.infiniband import LANE_GBPS
from collector.topology.adapters import adapter_port, is_rdma_name
from collector.topology.cabling import Cabling

_PORT = r"(?:\w{1,20}/){0,3}P\d{1,3}(?:/\d{1,3}){0,2}"
_ARROW = r"-(?:(\d{1,2})x-)?(?:([\w.]{1,10})-)?>"
_SIGNATURE = re.compile(rf"^[ \t\xa0]*+{_PORT}[ \t\xa0]*+{_ARROW}[ \t\xa0]*+\w", re.MULTILINE | re.IGNORECASE)
_CABLE = re.compile(rf"([\w/]+) ?{_ARROW} ?(\S+) (\S+) (\S+)", re.IGNORECASE)
_SYSTEM = re.compile(r"(\S+) (\S+)(?: CFG ?:.*)?", re.IGNORECASE)
_ADAPTER_TYPE = re.compile(r"hca|connectx|mt(2[356]|4)\d{3}$|cougar|lion|tiger|cheetah", re.IGNORECASE)
_OF_A_CHIP = re.compile(r"(?:U(\d{1,3})/|(\w+)/)?P(\d[\d/]*)", re.IGNORECASE)
_LANE_RATE = re.compile(r"(\d{1,3}(?:\.\d+)?)G?", re.IGNORECASE)


def recognises(text: str) -> bool:
    return bool(_SIGNATURE.search(text))


def read(lines: list[str], cabling: Cabling) -> None:
    system, has_begun = None, False
    for cabling.line, written in enumerate(lines, 1):
        line = " ".join(written.partition("#")[0].split())
        try:
            if cable := _CABLE.fullmatch(line):
                if not system:
                    raise InputError("the line that names this port's system is missing")
                near, far = _end(cabling, *system, cable[1]), _end(cabling, *cable.group(4, 5, 6))
                cabling.add_cable(near, far, _speed(cable[2], cable[3]))
                has_begun = True
            elif "->" not in line and not re.match(rf"{_PORT}( -|$)", line) and (found := _SYSTEM.fullmatch(line)):
                system = found[1], found[2]
            elif "->" in line or (has_begun and line.strip("`")):
                raise InputError(f"neither TYPE NAME nor PORT -> TYPE NAME PORT: {line[:60]!r}")
        except InputError as error:
            raise InputError(f"{cabling.source}, line {cabling.line}: {error}") from None


def _end(cabling: Cabling, system_type: str, name: str, port: str) -> Endpoint:
    """A host's chip U2 is the adapter that describes itself as HCA-2. A chassis's ports keep their boards."""
    parts = _OF_A_CHIP.fullmatch(port)
    is_host = bool(_ADAPTER_TYPE.match(system_type)) or is_rdma_name(port)
    cabling.hint(name, Role.HOST if is_host else None, forwards=not is_host)
    if parts and is_host:
        return Endpoint(name, adapter_port(parts[2] or f"HCA-{parts[1] or 1}", parts[3]))
    return Endpoint(name, parts[3] if parts and not parts[2] and parts[1] in (None, "1") else port)


def _speed(lanes: str | None, rate: str | None) -> float | None:
    if not rate:
        return None
    figure = _LANE_RATE.fullmatch(rate)
    if not (lane_gbps := float(figure[1]) if figure else LANE_GBPS.get(rate.upper())):
        raise InputError(f"{rate!r} is no lane's speed, such as 50G")
    return float(int(lanes) * lane_gbps) if lanes else None
