"""Read topology files of any supported format into one graph."""

from collections.abc import Sequence
from pathlib import Path

from collector.model.errors import InputError
from collector.parsing.saved_text import read_text
from collector.topology.cabling import Cabling
from collector.topology.formats import cable_csv, containerlab, dot, ibdiagnet, iblinkinfo, ibnetdiscover, lldp
from collector.topology.formats.sightings import Sighting
from collector.topology.graph import Topology


def load_topology(paths: Sequence[Path]) -> Topology:
    """Raises InputError for a bad file, and OSError for one that cannot be read."""
    cabling = Cabling()
    sightings: list[Sighting] = []
    for path in (file for given in paths for file in _files(Path(given))):
        cabling.source = str(path)
        text = read_text(path)
        lines = text.split("\n")
        if ibdiagnet.recognises(text):
            ibdiagnet.IbdiagnetTables(text, str(path)).subnet().add_to(cabling)
        elif ibnetdiscover.recognises(text):
            ibnetdiscover.parse(lines, str(path)).add_to(cabling)
        elif iblinkinfo.recognises(text):
            iblinkinfo.parse(lines, str(path)).add_to(cabling)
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
                "device,port,peer_device,peer_port, ibnetdiscover or iblinkinfo output, ibdiagnet2.db_csv, "
                "PTM DOT, containerlab YAML or LLDP JSON"
            )
    # A neighbour is understood best beside what all the other hosts saw.
    lldp.add_cables(sightings, cabling)
    return cabling.topology()


def _files(path: Path) -> list[Path]:
    """A directory is one that ibdiagnet wrote."""
    files = ibdiagnet.databases_in(path) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path}: is a directory, and holds no ibdiagnet2.db_csv; name its files")
    return files
