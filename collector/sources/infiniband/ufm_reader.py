"""Turns one reply of UFM Telemetry after another into reports."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from collector.model.arrays import Floats, Ints
from collector.model.errors import InputError
from collector.model.samples import Report
from collector.parsing.names import cleaned_label
from collector.parsing.tables import NOT_REPORTED
from collector.sources.infiniband.inventory import Inventory
from collector.sources.infiniband.ufm_settings import IDENTITY, PowerUnit
from collector.sources.infiniband.ufm_table import UfmFile
from collector.sources.infiniband.ufm_values import ValueReader
from collector.topology.subnet import End, Subnet, guid_of

log = logging.getLogger(__name__)

_GUID, _NUMBER, _TIME = r"^(0x)?0*[1-9a-f][0-9a-f]{0,15}$", r"^\d{1,3}$", r"^[1-9]\d{8,18}(\.\d{1,9})?$"
_AGGREGATED = pa.array(["4", "aggregated"])  # XDR's sum over a port's planes, which have rows of their own
_CLOCK_SET_BACK_S = 3600.0


class Sample(NamedTuple):
    """Rows in which no port appears twice."""

    file: UfmFile
    table: pa.Table
    identity: pa.Table
    times: Floats


class UfmReader:
    def __init__(self, inventory: Inventory, power_unit: PowerUnit | None, name: str) -> None:
        self.inventory, self.name = inventory, name
        self._values, self._warned = ValueReader(power_unit, self._warn), set[str]()
        self._identity: pa.Table | None = None
        self._ends: list[End] = []
        self._rows: Ints = np.empty(0, np.intp)
        self._times: Floats = np.empty(0)  # of each port's latest sample

    def samples(self, file: UfmFile) -> Iterator[Sample]:
        """Oldest first. A reply holds one, and a file of appended replies many."""
        table = file.read()
        if file.overlong_rows:
            self._warn("rows with more cells than the header are left out; a description may hold a comma")
        texts = {name: _texts(file, table, name) for name in ("timestamp", "port_type", *IDENTITY)}
        for name in ("node_guid", "port_guid", "peer_guid"):
            texts[name] = _matching(pc.ascii_lower(texts[name]), _GUID)
        for name, pattern in (("port_number", _NUMBER), ("peer_port_number", _NUMBER), ("timestamp", _TIME)):
            texts[name] = _matching(texts[name], pattern)
        times = seconds(texts["timestamp"].cast(pa.float64()).to_numpy(zero_copy_only=False))
        keys = pc.binary_join_element_wise(texts["node_guid"], texts["port_number"], "/").dictionary_encode()
        ports = pc.fill_null(keys.indices, -1).to_numpy()
        is_wanted = ~pc.is_in(pc.ascii_lower(texts["port_type"]), _AGGREGATED).to_numpy(zero_copy_only=False)
        is_usable = (ports >= 0) & np.isfinite(times)
        if not (is_usable & is_wanted).any():
            raise InputError("no row has a GUID, a port number and a Unix timestamp")
        if (is_wanted & ~is_usable).any():
            self._warn("rows without a GUID, a port number or a Unix timestamp are left out")
        is_wanted &= ~pc.fill_null(pc.equal(texts["port_number"], "0"), False).to_numpy(zero_copy_only=False)
        identity = pa.table({name: texts[name] for name in IDENTITY})
        for rows in _cut(np.flatnonzero(is_usable & is_wanted), ports, times):
            is_whole = len(rows) == len(table)
            yield Sample(file, table if is_whole else table.take(rows), identity.take(rows), times[rows])

    def gaps(self, sample: Sample) -> Floats:
        """For each row, the seconds since its port's last sample: 0 for a repeat, and infinite for a first."""
        if self._identity is None or self.inventory.awaits_names or not sample.identity.equals(self._identity):
            subnet, ends = _subnet(sample.identity)
            times = dict(zip(self._ends, self._times.tolist(), strict=True))
            self._rows = self.inventory.update(subnet, ends, float(sample.times.max()))
            self._identity, self._ends = sample.identity, ends
            self._times = np.array([times.get(end, -np.inf) for end in ends])
        gaps = sample.times - self._times
        gaps = np.where(gaps < -_CLOCK_SET_BACK_S, np.inf, np.maximum(gaps, 0))
        self._times = np.where(gaps > 0, sample.times, self._times)
        return gaps

    def reports(self, sample: Sample, gaps: Floats | None = None) -> list[Report]:
        """Given the sample's `gaps`, only its new rows are reported."""
        if gaps is None:
            gaps = self.gaps(sample) + 1
        columns, values, present = self._values.read(sample.table, sample.file.fields)
        return self.inventory.reports(columns, self._rows, values, present & (gaps > 0)[:, None], sample.times)

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s: %s", self.name, message)


def seconds(timestamps: Floats) -> Floats:
    """UFM writes microseconds, and sometimes milliseconds. Each unit has its own range of magnitudes."""
    per_second = np.select([timestamps > 1e17, timestamps > 1e14, timestamps > 1e11], [1e9, 1e6, 1e3], 1.0)
    return np.asarray(timestamps / per_second)


def _texts(file: UfmFile, table: pa.Table, name: str) -> pa.Array:
    """From the best column that has a text for the row."""
    choices = [pa.nulls(len(table), pa.string())]
    for field in file.fields:
        if field.rule.name == name:
            texts = pc.utf8_trim(table[str(field.position)].combine_chunks(), ' \t"')
            choices.append(pc.if_else(pc.is_in(pc.ascii_lower(texts), pa.array(NOT_REPORTED)), None, texts))
    return pc.coalesce(*choices)


def _matching(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(texts, pattern), texts, None)


def _cut(rows: Ints, ports: Ints, times: Floats) -> Iterator[Ints]:
    """Runs of rows in order of time, each of which ends where a port comes again."""
    rows = rows[np.lexsort((times[rows], ports[rows]))]
    rows = rows[(np.diff(ports[rows], prepend=-1) != 0) | (np.diff(times[rows], prepend=0) != 0)]
    by_time = np.argsort(times[rows], kind="stable")
    places = np.argsort(by_time)
    earlier = np.where(np.diff(ports[rows], prepend=-1) == 0, np.roll(places, 1), -1)
    latest_repeated = np.maximum.accumulate(earlier[by_time])
    start = 0
    while start < len(rows):
        stop = int(np.searchsorted(latest_repeated, start))
        yield np.sort(rows[by_time[start:stop]])
        start = stop


def _subnet(identity: pa.Table) -> tuple[Subnet, list[End]]:
    subnet, ends, peers = Subnet(), [], []
    for guid, number, port_guid, label, description, peer_guid, peer_number, peer_description, serial in zip(
        *(identity[name].to_pylist() for name in IDENTITY), strict=True
    ):
        ends.append(end := End(guid_of(guid), int(number)))
        subnet.node(end.guid, description=description)
        port = subnet.port(end)
        port.guid = guid_of(port_guid) if port_guid else ""
        port.label, port.module_serial = cleaned_label(label or ""), cleaned_label(serial or "")
        if peer_guid and peer_number and (peer := End(guid_of(peer_guid), int(peer_number))) != end:
            peers.append((end, peer, peer_description))
    for end, peer, description in peers:  # after the nodes' own descriptions, which are fresher
        subnet.node(peer.guid, description=description)
        subnet.port(end).peer, subnet.port(peer).peer = peer, end
    subnet.guess_switches()
    for node in subnet.nodes.values():
        node.port_count = max(node.ports)
    return subnet, ends
