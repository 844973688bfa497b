"""Link-wide pause and the FEC mode, as `ethtool -a` and `ethtool --show-fec` print them."""

import re

from collector.model.roce_values import OFF
from collector.parsing.json_output import json_documents
from collector.sources.common.host_reading import HostReading
from collector.sources.common.readings import blocks, items, labelled, members

# Low-latency RS is agreed on by the link, so a switch that is set to RS suits it.
_FEC_MODES = {"rs": "rs", "llrs": "rs", "baser": "baser", "off": OFF}


def read_link_modes(text: str, _command: str = "") -> HostReading | None:
    reading = HostReading()
    for block in blocks(text, "(?:Pause|FEC) parameters for "):
        if heading := re.match(r"(?i)\s*(Pause|FEC) parameters for (\S+):", block):
            fields = labelled("\n".join(block.lower().split("\n", 8)[:8]))
            if heading[1].lower() == "pause":
                ways = [fields.get(f"{way} negotiated") or fields.get(way) for way in ("rx", "tx")]
                reading.settings[heading[2], "global_pause"] = _pause(ways)
            else:
                reading.settings[heading[2], "fec_mode"] = _fec_mode(
                    fields.get("active fec encoding") or fields.get("active fec encodings", ""),
                    next((value for label, value in fields.items() if "configured fec" in label), ""),
                )
    for document in json_documents(text) if '"autonegotiate"' in text or '"active"' in text else ():
        for entry in (each for each in map(members, items(document)) if isinstance(each.get("ifname"), str)):
            port = str(entry["ifname"])
            if "autonegotiate" in entry:
                flags = members(entry.get("negotiated")) or entry
                ways = [{"True": "on", "False": "off"}.get(str(flags.get(way))) for way in ("rx", "tx")]
                reading.settings[port, "global_pause"] = _pause(ways)
            elif "active" in entry:
                words = (" ".join(map(str, items(entry.get(key)))).lower() for key in ("active", "config"))
                reading.settings[port, "fec_mode"] = _fec_mode(*words)
    return reading if reading.settings else None


def _pause(ways: list[str | None]) -> str:
    return "on" if "on" in ways else "off" if ways == ["off", "off"] else ""


def _fec_mode(active: str, configured: str) -> str:
    """A link that is down has no active mode, and may be down because of the configured one."""
    return _FEC_MODES.get(active) or _FEC_MODES.get(configured, "")
