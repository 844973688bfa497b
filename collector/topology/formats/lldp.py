"""One host's LLDP neighbours as JSON: lldpd's `json` and `json0` forms, and what switches print."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from collector.model.errors import InputError
from collector.model.samples import Endpoint
from collector.topology.cabling import Cabling

log = logging.getLogger(__name__)

_START = re.compile(r'^[ \t]*(\{\s*["}])', re.MULTILINE)
_AFFIX = re.compile(
    r"^lldp(ctl|cli|d)?([-_.]neighbou?rs)?[-_.]|([-_.]lldp(ctl|cli|d)?([-_.]neighbou?rs)?)?(\.(json|txt|log|out))*$",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class _Neighbor:
    local_port: str
    device: str
    port: str
    port_is_named: bool = True  # false where the neighbour gave an address in place of a port name


@dataclass(frozen=True, slots=True)
class Sighting:
    source: str
    near: Endpoint
    far: Endpoint
    port_is_named: bool


def recognises(text: str) -> bool:
    return bool(_START.search(text))


def read(text: str, path: Path) -> list[Sighting]:
    host = _AFFIX.sub("", path.name) or path.stem
    start = _START.search(text)
    try:
        # Decoding stops at the end of the document, before the next prompt.
        document, _ = json.JSONDecoder().raw_decode(text, start.start(1) if start else 0)
        neighbors = list(dict.fromkeys(_neighbors(document)))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply for LLDP output") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    return [
        Sighting(str(path), Endpoint(host, each.local_port), Endpoint(each.device, each.port), each.port_is_named)
        for each in neighbors
    ]


def add_cables(sightings: list[Sighting], cabling: Cabling) -> None:
    """LLDP frames also cross unmanaged switches and reach VLAN interfaces, so a port seen twice is no error."""
    sightings = _without_repeats(sightings)
    crowd = Counter((each.source, each.near) for each in sightings)
    skipped: list[Sighting] = []
    for each in sorted(sightings, key=lambda each: not each.port_is_named):
        cabling.source = each.source
        try:
            if crowd[each.source, each.near] == 1 and cabling.fits(each.near, each.far) and each.near != each.far:
                cabling.add_cable(each.near, each.far)
            elif not cabling.is_cabled(each.near) or (each.port_is_named and not cabling.fits(each.near, each.far)):
                skipped.append(each)
        except InputError as error:
            raise InputError(f"{each.source}: {error}") from None
    if skipped:
        examples = "; ".join(f"{each.near} sees {each.far}" for each in skipped[:5])
        log.warning("left out %d LLDP neighbours whose port has another neighbour or cable: %r", len(skipped), examples)


def _without_repeats(sightings: list[Sighting]) -> list[Sighting]:
    """Drop the NIC firmware's own LLDP agent, which speaks beside the host's from the same port, by address only."""
    named = {(each.source, each.near) for each in sightings if each.port_is_named}
    return [each for each in sightings if each.port_is_named or (each.source, each.near) not in named]


def _neighbors(document: dict[str, Any]) -> Iterator[_Neighbor]:
    if "lldp" in document:
        for section in _items(document["lldp"]):
            for name, entry in _named(section.get("interface"), own_keys=("chassis", "port")):
                yield _from_lldpd(name, entry)
    elif isinstance(table := document.get("lldpNeighbors"), list):  # Arista EOS
        for entry in _items(table):
            yield _neighbor(entry.get("port"), entry.get("neighborDevice"), entry.get("neighborPort"))
    elif kind := next((each for each in ("nbor", "nbor_detail") if f"TABLE_{each}" in document), None):  # Cisco NX-OS
        for entry in _items(_first(document[f"TABLE_{kind}"]).get(f"ROW_{kind}")):
            device = entry.get("sys_name") or entry.get("chassis_id")
            yield _neighbor(entry.get("l_port_id"), device, entry.get("port_id"))
    else:
        raise InputError("JSON, but not LLDP neighbours: expected the key lldp, lldpNeighbors or TABLE_nbor")


def _from_lldpd(local_port: str, entry: dict[str, Any]) -> _Neighbor:
    name, chassis = next(_named(entry.get("chassis"), own_keys=("id",)), ("", {}))
    port = _first(entry.get("port"))
    port_id, description = _text(port.get("id")), _text(port.get("descr"))
    kind = _first(port.get("id")).get("type")
    # lldpd on a server sends its MAC address as the id, and the interface name as the description.
    is_address = kind in ("mac", "ip")
    if (is_address or (kind == "local" and port_id.isdigit())) and description and " " not in description:
        port_id = description
    return _neighbor(local_port, name or _text(chassis.get("id")), port_id, not is_address)


def _neighbor(local_port: Any, device: Any, port: Any, port_is_named: bool = True) -> _Neighbor:
    texts = _text(local_port), _text(device), _text(port)
    for text, what in zip(texts, ("local interface", "chassis name or id", "port id"), strict=True):
        if not text:
            raise InputError(f"the neighbour on {texts[0][:40] or 'an interface'} has no {what}")
    return _Neighbor(*texts, port_is_named)


def _named(value: Any, own_keys: tuple[str, ...]) -> Iterator[tuple[str, dict[str, Any]]]:
    """`json0` gives a thing its name as a member; `json` makes the name its key, if it has a name."""
    for item in _items(value):
        if "name" in item or any(key in item for key in own_keys):
            yield _text(item.get("name")), item
        else:
            yield from ((name, entry) for name, entries in item.items() for entry in _items(entries))


def _items(value: Any) -> list[dict[str, Any]]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def _first(value: Any) -> dict[str, Any]:
    return next(iter(_items(value)), {})


def _text(value: Any) -> str:
    plain = _first(value).get("value") if isinstance(value, list | dict) else value
    return str(plain).strip() if isinstance(plain, str | int) else ""
