"""One host's LLDP neighbours as JSON: lldpd's `json` and `json0` forms, and what switches print."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from collector.model.errors import InputError
from collector.model.samples import Endpoint
from collector.topology.cabling import Cabling
from collector.topology.formats.sightings import MAC_ADDRESS, PortId, Sighting, with_real_names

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
_Neighbor = tuple[Any, ...]  # as the document has it: the arguments of `_sighting`, from `local_port` on


def recognises(text: str) -> bool:
    return bool(_START.search(text))


def read(text: str, path: Path) -> list[Sighting]:
    source, host = str(path), _AFFIX.sub("", path.name) or path.stem
    if host.lower() in ("json", "txt") and path.stem.lower().startswith("lldp"):  # as in gpu01/lldp.json
        host = path.absolute().parent.name
    start = _START.search(text)
    try:
        # Decoding stops at the end of the document, before the next prompt.
        document, _ = json.JSONDecoder().raw_decode(text, start.start(1) if start else 0)
        return list(dict.fromkeys(_sighting(source, host, *neighbor) for neighbor in _neighbors(document)))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply for LLDP output") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def add_cables(sightings: list[Sighting], cabling: Cabling) -> None:
    """LLDP frames also cross unmanaged switches and reach VLAN interfaces, so a port seen twice is no error."""
    sightings = _without_repeats(sightings)
    crowd = Counter((each.source, each.near) for each in sightings)
    sightings, unclear = with_real_names(sightings)
    _warn_of(unclear, "that the far end lists under other names")
    skipped: list[Sighting] = []
    try:
        for each in sightings:
            if each.far_alias and not cabling.is_cabled(each.far):  # a plan may know the port by its alias
                cabling.add_port_alias(each.far, each.far_alias)
        for each in sorted(sightings, key=lambda each: not each.port_is_named):
            cabling.source = each.source
            if crowd[each.source, each.near] == 1 and cabling.fits(each.near, each.far) and each.near != each.far:
                cabling.add_cable(each.near, each.far)
            elif not cabling.is_cabled(each.near) or (each.port_is_named and not cabling.fits(each.near, each.far)):
                skipped.append(each)
    except InputError as error:
        raise InputError(f"{each.source}: {error}") from None
    _warn_of(skipped, "whose port has another neighbour or cable")


def sole_neighbors(sightings: list[Sighting]) -> list[Sighting]:
    """Of one file. A port that hears several may be on a shared segment, so it names no cable."""
    sightings = _without_repeats(sightings)
    crowd = Counter(each.near for each in sightings)
    _warn_of([each for each in sightings if crowd[each.near] > 1], "whose port has another neighbour")
    return [each for each in sightings if crowd[each.near] == 1]


def _warn_of(left_out: list[Sighting], why: str) -> None:
    if left_out:
        examples = "; ".join(f"{each.near} sees {each.far}" for each in left_out[:5])
        log.warning("left out %d LLDP neighbours %s: %r", len(left_out), why, examples)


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
            yield entry.get("port"), entry.get("neighborDevice"), entry.get("neighborPort"), None, None
    elif isinstance(table, dict):  # its `detail` form
        for local_port, heard in table.items():
            yield from (_from_eos(local_port, entry) for entry in _items(_first(heard).get("lldpNeighborInfo")))
    elif kind := next((each for each in ("nbor", "nbor_detail") if f"TABLE_{each}" in document), None):  # Cisco NX-OS
        for entry in _items(_first(document[f"TABLE_{kind}"]).get(f"ROW_{kind}")):
            device, *port = (entry.get(key) for key in ("sys_name", "port_id", "port_type", "port_desc"))
            yield entry.get("l_port_id"), _said(device) or entry.get("chassis_id"), *port
    else:
        raise InputError("JSON, but not LLDP neighbours: expected the key lldp, lldpNeighbors or TABLE_nbor")


def _from_lldpd(local_port: str, entry: dict[str, Any]) -> _Neighbor:
    name, chassis = next(_named(entry.get("chassis"), own_keys=("id",)), ("", {}))
    port = _first(entry.get("port"))
    kind = _first(port.get("id")).get("type")
    return local_port, name or chassis.get("id"), port.get("id"), kind, port.get("descr")


def _from_eos(local_port: str, entry: dict[str, Any]) -> _Neighbor:
    port = _first(entry.get("neighborInterfaceInfo"))
    port_id = _text(port.get("interfaceId")).strip('"')  # a name comes in quotes of its own
    device = entry.get("systemName") or entry.get("chassisId")
    return local_port, device, port_id, port.get("interfaceIdType"), port.get("interfaceDescription")


def _sighting(source: str, host: str, local_port: Any, device: Any, port: Any, kind: Any, description: Any) -> Sighting:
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
    return Sighting(source, Endpoint(host, local_port), Endpoint(device, port), port_id, description)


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
