"""Read topology files of any supported format into one graph."""

import logging
from collections.abc import Sequence
from pathlib import Path

from collector.model.errors import InputError
from collector.parsing import workbooks
from collector.parsing.saved_text import read_text
from collector.topology.cabling import Cabling
from collector.topology.formats import (
    cable_csv,
    containerlab,
    device_table,
    dot,
    ibdiagnet,
    ibdm,
    iblinkinfo,
    ibnetdiscover,
    lldp,
)
from collector.topology.formats.sightings import Sighting
from collector.topology.graph import Topology

log = logging.getLogger(__name__)


def load_topology(paths: Sequence[Path]) -> Topology:
    """Raises InputError for a bad file, and OSError for one that cannot be read."""
    files = _TopologyFiles()
    for path in (file for given in paths for file in _files(Path(given))):
        if workbooks.is_workbook(path):
            files.read_workbook(path)
        else:
            files.read_text(path)
    return files.topology()


class _TopologyFiles:
    def __init__(self) -> None:
        self._cabling = Cabling()
        self._sheets = cable_csv.CableSheets(self._cabling)
        self._sightings: list[Sighting] = []
        self._types: dict[str, list[tuple[str, str]]] = {}  # by source

    def read_text(self, path: Path) -> None:
        cabling, text = self._cabling, read_text(path)
        cabling.source, cabling.line, lines = str(path), 0, text.split("\n")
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
        elif ibdm.recognises(text):
            ibdm.read(lines, cabling)
        elif header := cable_csv.header_of(lines):
            self._sheets.read(lines, header, str(path))
        elif lldp.recognises(text):
            self._sightings += lldp.read(text, path)
        elif header := device_table.header_of(lines):
            self._types[str(path)] = device_table.read(lines, header)
        else:
            raise InputError(
                f"{path}: {'not a known kind of topology file' if text.strip() else 'empty'}; expected CSV with "
                "device,port,peer_device,peer_port, NDT, a P2P sheet, SONiC's links, .topo, ibnetdiscover or "
                "iblinkinfo output, ibdiagnet2.db_csv, PTM DOT, containerlab YAML or LLDP JSON"
            )

    def read_workbook(self, path: Path) -> None:
        passed_over, has_cables = [], False
        for title, lines, is_hidden in workbooks.read_sheets(path):
            source = f"{path}, sheet {title!r}"
            if is_hidden:
                passed_over.append(title)
            elif (header := cable_csv.header_of(lines)) and cable_csv.names_ends(header):
                self._sheets.read(lines, header, source)
                has_cables = True
            elif header := device_table.header_of(lines):
                self._types[source] = device_table.read(lines, header)
            elif any(lines):
                passed_over.append(title)
        if not has_cables:
            raise InputError(f"{path}: no sheet has headings for a cable's ends, such as A-Node, A-Port and Z-Node")
        if passed_over:
            log.warning("%s: left out sheets that are hidden or list no cables: %s", path, str(passed_over)[1:-1])

    def topology(self) -> Topology:
        cabling = self._cabling
        self._sheets.finish()
        cabling.line = 0
        # A neighbour is understood best beside what all the other hosts saw.
        lldp.add_cables(self._sightings, cabling)
        # A list of devices also has power and console gear, which no cable names.
        for name, word in (each for types in self._types.values() for each in types if cabling.knows(each[0])):
            device_table.hint_type(cabling, name, word)
        if not (topology := cabling.topology()).links and self._types:
            raise InputError(f"{next(iter(self._types))}: lists devices and no cables; give the links file with it")
        return topology


def _files(path: Path) -> list[Path]:
    """A directory is one that ibdiagnet wrote."""
    files = ibdiagnet.databases_in(path) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path}: is a directory, and holds no ibdiagnet2.db_csv; name its files")
    return files
