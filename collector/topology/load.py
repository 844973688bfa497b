"""Read topology files of any supported format into one graph."""

from collections.abc import Sequence
from pathlib import Path

from collector.model.errors import InputError
from collector.parsing.tables import not_utf8
from collector.parsing.terminal import without_escapes, without_prompts
from collector.topology.cabling import Cabling
from collector.topology.formats import cable_csv, containerlab, dot, ibnetdiscover, lldp
from collector.topology.graph import Topology

MAX_FILE_BYTES = 256 << 20


def load_topology(paths: Sequence[Path]) -> Topology:
    """Raises InputError for a bad file, and OSError for one that cannot be read."""
    cabling = Cabling()
    sightings: list[lldp.Sighting] = []
    for path in map(Path, paths):
        cabling.source = str(path)
        text = _read_text(path)
        lines = text.split("\n")
        if ibnetdiscover.recognises(text):
            ibnetdiscover.read(lines, cabling)
        elif dot.recognises(text):
            dot.read(text, cabling)
        elif containerlab.recognises(text):
            containerlab.read(text, cabling)
        elif header := cable_csv.header_of(lines):
            cable_csv.read(lines, header, cabling)
        elif lldp.recognises(text):
            sightings += lldp.read(text, path)
        else:
            raise InputError(
                f"{path}: {'not a known kind of topology file' if text.strip() else 'empty'}; expected CSV with "
                "device,port,peer_device,peer_port, ibnetdiscover output, PTM DOT, containerlab YAML or LLDP JSON"
            )
    # A neighbour is understood best beside what all the other hosts saw.
    lldp.add_cables(sightings, cabling)
    return cabling.topology()


def _read_text(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    try:
        return without_prompts(without_escapes(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError:
        raise not_utf8(path) from None
