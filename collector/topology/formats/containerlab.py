"""containerlab's topology definition file."""

import re
from typing import Any

from collector.model.errors import InputError
from collector.model.samples import Endpoint
from collector.parsing.documents import parse_yaml
from collector.topology.cabling import Cabling
from collector.topology.formats.role_words import role_from_word

_SIGNATURE = re.compile(r"""^[ \t]*["']?topology["']?[ \t]*:""", re.MULTILINE)
# Ends that attach a node to the machine that runs the lab, and not to another node.
_OUTSIDE = ("host", "mgmt-net", "macvlan")
# These may be servers. Every other kind is a network operating system or a bridge.
_GENERAL_KINDS = ("linux", "host", "ext-container", "k8s-kind", "generic_vm", "freebsd", "openbsd")


def recognises(text: str) -> bool:
    return bool(_SIGNATURE.search(text))


def read(text: str, cabling: Cabling) -> None:
    document = parse_yaml(text, cabling.source)
    where = "topology"
    try:
        topology = _mapping(_mapping(document).get("topology"))
        nodes, links = _mapping(topology.get("nodes")), topology.get("links") or []
        if not nodes or not isinstance(links, list):
            raise InputError("needs a mapping of nodes and a list of links")
        for name, node in nodes.items():
            where = f"node {name}"
            _describe(name, _mapping(node), topology, cabling)
        for number, link in enumerate(links, 1):
            where = f"link {number}"
            if ends := _ends(_mapping(link), nodes):
                cabling.add_cable(*ends)
    except InputError as error:
        raise InputError(f"{cabling.source}, {where}: {error}") from None


def _mapping(value: Any) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise InputError(f"expected keys and values, not {str(value)[:40]!r}")
    return {str(key): item for key, item in (value or {}).items()}


def _describe(name: str, node: dict[str, Any], topology: dict[str, Any], cabling: Cabling) -> None:
    group = _mapping(_mapping(topology.get("groups")).get(str(node.get("group"))))
    words = (_mapping(node.get("labels")).get("role"), _mapping(group.get("labels")).get("role"), node.get("group"))
    kind = node.get("kind") or group.get("kind") or _mapping(topology.get("defaults")).get("kind") or "linux"
    cabling.hint(name, next(filter(None, map(role_from_word, words)), None), forwards=kind not in _GENERAL_KINDS)


def _ends(link: dict[str, Any], nodes: dict[str, Any]) -> tuple[Endpoint, Endpoint] | None:
    if "endpoint" in link and "endpoints" not in link:  # host, mgmt-net, macvlan, vxlan and dummy links have one end
        return None
    listed = link.get("endpoints")
    if not isinstance(listed, list) or len(listed) != 2:
        raise InputError("needs a list of two endpoints")
    a, b = map(_endpoint, listed)
    unlisted = [end.device for end in (a, b) if end.device not in nodes]
    if unknown := [name for name in unlisted if name not in _OUTSIDE]:
        raise InputError(f"{unknown[0][:40]!r} is not among the nodes")
    return None if unlisted else (a, b)


def _endpoint(end: Any) -> Endpoint:
    if isinstance(end, dict) and None not in (end.get("node"), end.get("interface")):
        return Endpoint(str(end["node"]), str(end["interface"]))
    if isinstance(end, str) and ":" in end:
        return Endpoint(*map(str.strip, end.split(":", 1)))
    raise InputError(f"{str(end)[:60]!r} is neither NODE:INTERFACE nor a node and an interface")
