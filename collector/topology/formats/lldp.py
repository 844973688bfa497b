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
from collector.topology.formats.sightings import MAC_ADDRESS, PortId, with_real_names
from collector.topology.formats.sightings import Sighting as Sighting

log = logging.getLogger(__name__)

_START = re.compile(r'^[ \t]*(\{\s*["}])', re.MULTILINE)
_AFFIX = re.compile(
    r"^lldp(ctl|cli|d)?([-_.]neighbou?rs)?[-_.]|([-_.]lldp(ctl|cli|d)?([-_.]neighbou?rs)?)?(\.(json|txt|log|out))*$",
    re.IGNORECASE,
)
# As lldpd, EOS and NX-OS spell the kind of a port's id.
_PORT_IDS = {
    **dict.fromkeys(("ifname", "interfacename"), PortId.NAME),
    **dict.fromkeys(("local", "locallyassigned", "ifalias", "interfacealias"), PortId.LOCAL),
    **dict.fromkeys(("mac", "ip", "macaddress", "networkaddress"), PortId.ADDRESS),
}


@dataclass(frozen=True, slots=True)
class _Neighbor:
    local_port: str
    device: str
    port: str
    port_id: PortId
    description: str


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
        Sighting(
            str(path), Endpoint(host, each.local_port), Endpoint(each.device, each.port), each.port_id, each.description
        )
        for each in neighbors
    ]


def add_cables(sightings: list[Sighting], cabling: Cabling) -> None:
    """LLDP frames also cross unmanaged switches and reach VLAN interfaces, so a port seen twice is no error."""
    sightings = _without_repeats(sightings)
    crowd = Counter((each.source, each.near) for each in sightings)
    sightings, unclear = with_real_names(sightings)
    if unclear:
        examples = "; ".join(f"{each.near} sees {each.far}" for each in unclear[:5])
        log.warning("left out %d LLDP neighbours that the far end lists under other names: %r", len(unclear), examples)
    for each in sightings:
        try:
            if each.far_alias and not cabling.is_cabled(each.far):  # a plan may know the port by its alias
                cabling.add_port_alias(each.far, each.far_alias)
        except InputError as error:
            raise InputError(f"{each.source}: {error}") from None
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
    elif isinstance(table, dict):  # its `detail` form
        for local_port, heard in table.items():
            yield from (_from_eos(local_port, entry) for entry in _items(_first(heard).get("lldpNeighborInfo")))
    elif kind := next((each for each in ("nbor", "nbor_detail") if f"TABLE_{each}" in document), None):  # Cisco NX-OS
        for entry in _items(_first(document[f"TABLE_{kind}"]).get(f"ROW_{kind}")):
            device, *port = (entry.get(key) for key in ("sys_name", "port_id", "port_type", "port_desc"))
            yield _neighbor(entry.get("l_port_id"), _said(device) or entry.get("chassis_id"), *port)
    else:
        raise InputError("JSON, but not LLDP neighbours: expected the key lldp, lldpNeighbors or TABLE_nbor")


def _from_lldpd(local_port: str, entry: dict[str, Any]) -> _Neighbor:
    name, chassis = next(_named(entry.get("chassis"), own_keys=("id",)), ("", {}))
    port = _first(entry.get("port"))
    kind = _first(port.get("id")).get("type")
    return _neighbor(local_port, name or chassis.get("id"), port.get("id"), kind, port.get("descr"))


def _from_eos(local_port: str, entry: dict[str, Any]) -> _Neighbor:
    port = _first(entry.get("neighborInterfaceInfo"))
    port_id = _text(port.get("interfaceId")).strip('"')  # a name comes in quotes of its own
    device = entry.get("systemName") or entry.get("chassisId")
    return _neighbor(local_port, device, port_id, port.get("interfaceIdType"), port.get("interfaceDescription"))


def _neighbor(local_port: Any, device: Any, port: Any, kind: Any = None, description: Any = None) -> _Neighbor:
    local_port, device, port, description = _text(local_port), _text(device), _text(port), _said(description)
    port_id = _PORT_IDS.get(_text(kind).lower().replace(" ", ""), PortId.UNSTATED)
    if MAC_ADDRESS.fullmatch(port):
        port_id = PortId.ADDRESS
    # lldpd on a server sends its MAC address as the id, and the interface name as the description.
    is_number = port_id is PortId.ADDRESS or (port_id is PortId.LOCAL and port.isdigit())
    if is_number and description and " " not in description:
        port = description
    for text, what in ((local_port, "local interface"), (device, "chassis name or id"), (port, "port id")):
        if not text:
            raise InputError(f"the neighbour on {local_port[:40] or 'an interface'} has no {what}")
    return _Neighbor(local_port, device, port, port_id, description)


def _said(value: Any) -> str:
    """NX-OS writes a word for what a neighbour left out."""
    return "" if _text(value).lower() in ("null", "not advertised") else _text(value)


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
