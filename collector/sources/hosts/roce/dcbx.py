"""What a switch tells its host of PFC and DSCP over LLDP, as lldpd and lldptool print it."""

import re
from collections.abc import Iterable, Iterator

from collector.model.catalogue import PRIORITIES
from collector.model.roce_values import DSCPS, map_text, numbers_in, numbers_text
from collector.parsing.json_output import json_documents
from collector.sources.common.host_reading import UNNAMED_PORT, HostReading
from collector.sources.common.readings import blocks, items, members
from collector.sources.hosts.roce.qos import trusted_map

_IEEE_802_1 = "00,80,c2"
_PFC, _APPLICATIONS = "11", "12"
_WILLING = 0x80
_DSCP_SELECTOR = 5
_BYTES = r"[0-9a-f]{2}(?:,[0-9a-f]{2}){0,510}"
_TLV = re.compile(rf"(?i)OUI: {_IEEE_802_1}, SubType: ([0-9]{{1,3}}), Len: [0-9]{{1,3}} ({_BYTES})")
_KEY_VALUE = re.compile(r"(?m)^lldp\.([\w.-]{1,15}?)\.unknown-tlvs\.unknown-tlv(\.oui|\.subtype|)=(\S+)")
_Heard = tuple[str, list[tuple[str, str]]]  # a port, and the subtype and bytes of each TLV of one neighbour


def read_lldpd(text: str, _command: str = "") -> HostReading | None:
    """An absent TLV proves nothing. Nor do neighbours that disagree, as where an adapter's firmware speaks too."""
    heard = [*_in_plain_text(text), *_in_key_values(text)]
    if '"lldp"' in text:
        heard += [each for document in json_documents(text) for each in _in_json(document)]
    reading = HostReading()
    for port, tlvs in heard:
        for name, value in _settings(tlvs).items():
            reading.settings[port, name] = value if reading.settings.get((port, name), value) == value else ""
    return reading if heard else None


def read_lldptool(text: str, command: str) -> HostReading | None:
    """With -n it prints the switch's settings, and without it the port's own, as Broadcom's `niccli` does."""
    pfc = re.search(r"(?m)^[ \t]*+PFC enabled:[ \t]*+(none|[0-7][0-7, ]*+)[ \t]*+$", text)
    pairs = re.findall(r"Priority: ([0-7])\s++Sel: 5\s++DSCP: ([0-9]{1,2})\b", text)
    priorities = {int(dscp): int(priority) for priority, dscp in pairs if int(dscp) in DSCPS}
    if not (pfc or priorities) or not re.match("lldptool|niccli|bnxtqos", command):
        return None
    settings = {"pfc": numbers_text(numbers_in(pfc[1])) if pfc else ""}
    if re.match(r"lldptool.* (?:-[a-z]*n[a-z]*|--neighbor)\b", command):
        is_willing = re.search(r"PFC TLV\s++Willing: yes", text)
        settings = {"peer_pfc": "" if is_willing else settings["pfc"], "peer_dscp_map": map_text(priorities)}
    elif priorities:
        settings |= trusted_map(priorities)
    named = re.search(r" -[a-z]*i +([A-Za-z][\w.-]*)", command)
    port = named[1] if named else UNNAMED_PORT
    return HostReading(settings={(port, name): value for name, value in settings.items()})


def _in_plain_text(text: str) -> Iterator[_Heard]:
    for block in blocks(text, "Interface: "):
        if port := re.match(r"\s*Interface: +([\w.-]+), via:", block):
            yield port[1], _TLV.findall(block)


def _in_key_values(text: str) -> Iterator[_Heard]:
    fields: dict[str, str] = {}
    for port, key, value in _KEY_VALUE.findall(text):
        fields[key] = value
        if not key and fields.get(".oui", "").lower() == _IEEE_802_1:
            yield port, [(fields.get(".subtype", ""), value)]


def _in_json(document: object) -> Iterator[_Heard]:
    """`json0` gives an interface its name as a member, and `json` makes the name its key."""
    for entry in _under([document], "lldp", "interface"):
        for port, neighbors in [(entry["name"], entry)] if "name" in entry else entry.items():
            tlvs = _under([neighbors], "unknown-tlvs", "unknown-tlv")
            own = (each for each in tlvs if str(each.get("oui")).lower() == _IEEE_802_1)
            yield str(port), [(str(each.get("subtype")), str(each.get("value"))) for each in own]


def _under(values: list[object], *keys: str) -> list[dict[str, object]]:
    """At each level lldpd writes one thing bare, and several as a list."""
    found = [dict(members(each)) for value in values for each in items(value) or [value]]
    return _under([each.get(keys[0]) for each in found], *keys[1:]) if keys else found


def _settings(tlvs: Iterable[tuple[str, str]]) -> dict[str, str]:
    settings = {}
    for subtype, text in tlvs:
        content = bytes.fromhex(text.replace(",", "")) if re.fullmatch(_BYTES, text.lower()) else b""
        if subtype == _PFC and len(content) == 2 and not content[0] & _WILLING:  # a willing end takes the other's
            settings["peer_pfc"] = numbers_text(each for each in PRIORITIES if content[1] >> each & 1)
        elif subtype == _APPLICATIONS:
            entries = zip(content[1::3], content[2::3], content[3::3], strict=False)
            settings["peer_dscp_map"] = map_text(
                {low: top >> 5 for top, high, low in entries if top & 7 == _DSCP_SELECTOR and not high and low in DSCPS}
            )
    return settings
