"""The file that gives nodes better descriptions, in the form that infiniband-diags and OpenSM read."""

import re
from pathlib import Path

from collector.model.errors import InputError
from collector.parsing.names import cleaned_label
from collector.parsing.saved_text import read_text
from collector.topology.subnet import guid_of

_ENTRY = re.compile(r'0x([0-9a-f]{1,16})\s+(?:"([^"]+)"|([^\s"#]+))\s*(#.*)?', re.IGNORECASE)


def read_node_name_map(path: Path | None) -> dict[str, str]:
    """Descriptions by node GUID."""
    descriptions = {}
    for number, line in enumerate(map(str.strip, read_text(path).split("\n") if path else ()), 1):
        if found := _ENTRY.fullmatch(line):
            descriptions[guid_of(found[1])] = cleaned_label(" ".join((found[2] or found[3]).split()))
        elif line and not line.startswith("#"):
            raise InputError(f'{path}, line {number}: not of the form 0xGUID "name": {line[:60]!r}')
    return descriptions
