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
from collector.parsing.modules import read_make
from collector.parsing.names import cleaned_label
from collector.parsing.tables import NOT_REPORTED
from collector.sources.common.warn_once import WarnOnce
from collector.sources.infiniband.inventory import NO_ROW, SubnetInventory
from collector.sources.infiniband.ufm_settings import IDENTITY, PowerUnit
from collector.sources.infiniband.ufm_table import UfmFile
from collector.sources.infiniband.ufm_values import ValueReader
from collector.topology.subnet import Subnet, SubnetPort, guid_of

log = logging.getLogger(__name__)

_GUID, _NUMBER, _TIME = r"^(0x)?0*[1-9a-f][0-9a-f]{0,15}$", r"^\d{1,3}$", r"^[1-9]\d{8,18}(\.\d{1,9})?$"
_AGGREGATED = pa.array(["4", "aggregated"])  # XDR's sum over a port's planes, which have rows of their own
_CLOCK_SET_BACK_S = 3600.0


class Sample(NamedTuple):
    """Rows in which no port appears twice."""

    file: UfmFile
    table: pa.Table
    identity: pa.Table  # the columns of IDENTITY, and one that has a key for each port
    times: Floats


class UfmReader:
    def __init__(self, inventory: SubnetInventory, power_unit: PowerUnit | None, name: str) -> None:
        self.inventory, self.warn = inventory, WarnOnce(log, f"{name}: ")
        self._values = ValueReader(power_unit, self.warn)
        # Each of these has an entry for every port that has been listed.
        self._identity = pa.table({name: pa.nulls(0, pa.string()) for name in (*IDENTITY, "key")})
        self._ends: list[SubnetPort] = []
        self._rows: Ints = np.empty(0, np.intp)
        self._times: Floats = np.empty(0)  # of its latest sample

    def samples(self, file: UfmFile) -> Iterator[Sample]:
        """Oldest first. A reply holds one, and a file of appended replies many."""
        table = file.read()
        if file.overlong_rows:
            self.warn("rows with more cells than the header are left out; a description may hold a comma")
        texts = {name: _texts(file, table, name) for name in ("timestamp", "port_type", *IDENTITY)}
        for name in ("node_guid", "port_guid", "peer_guid"):
            texts[name] = _matching(pc.ascii_lower(texts[name]), _GUID)
        for name, pattern in (("port_number", _NUMBER), ("peer_port_number", _NUMBER), ("timestamp", _TIME)):
            texts[name] = _matching(pc.replace_substring_regex(texts[name], r"\.0$", ""), pattern)
        texts["peer_port_number"] = pc.if_else(texts["peer_guid"].is_valid(), texts["peer_port_number"], None)
        if pc.all(pc.string_is_ascii(texts["node_description"])).as_py() is False:
            self.warn("descriptions that are not ASCII are read as Latin-1")
        times = seconds(texts["timestamp"].cast(pa.float64()).to_numpy(zero_copy_only=False))
        keys = pc.binary_join_element_wise(texts["node_guid"], texts["port_number"], "/").dictionary_encode()
        ports = pc.fill_null(keys.indices, -1).to_numpy()
        is_wanted = ~pc.is_in(pc.ascii_lower(texts["port_type"]), _AGGREGATED).to_numpy(zero_copy_only=False)
        is_usable = (ports >= 0) & np.isfinite(times)
        if not (is_usable & is_wanted).any():
            raise InputError("no row has a GUID, a port number and a Unix timestamp")
        if (is_wanted & ~is_usable).any():
            self.warn("rows without a GUID, a port number or a Unix timestamp are left out")
        is_wanted &= ~pc.fill_null(pc.equal(texts["port_number"], "0"), False).to_numpy(zero_copy_only=False)
        identity = pa.table({name: texts[name] for name in IDENTITY} | {"key": keys.dictionary_decode()})
        for rows in _cut(np.flatnonzero(is_usable & is_wanted), ports, times):
            is_whole = len(rows) == len(table)
            yield Sample(file, table if is_whole else table.take(rows), identity.take(rows), times[rows])

    def reports(self, sample: Sample, only_new: bool) -> tuple[list[Report], Floats]:
        """Also, for each row, the seconds since its port's last sample: 0 for a repeat, and infinite for a first."""
        entries = self._entries(sample)
        gaps = sample.times - self._times[entries]
        gaps = np.where(gaps < -_CLOCK_SET_BACK_S, np.inf, np.maximum(gaps, 0))
        if only_new and not gaps.any():
            return [], gaps
        columns, values, present = self._values.read(sample.table, sample.file.fields)
        self._times[entries[gaps > 0]] = sample.times[gaps > 0]
        if only_new:
            present &= (gaps > 0)[:, None]
        return self.inventory.reports(columns, self._rows[entries], values, present, sample.times), gaps

    def _entries(self, sample: Sample) -> Ints:
        """The inventory works port by port, so it is told only of news. A port that forgets or vanishes is none."""
        found = pc.index_in(sample.identity["key"], self._identity["key"].combine_chunks())
        known, now = self._identity.take(found), float(sample.times.max())
        merged = pa.table({name: pc.coalesce(sample.identity[name], known[name]) for name in known.column_names})
        entries: Ints = pc.fill_null(found, -1).to_numpy()
        if merged.equals(known) and now < self.inventory.update_due_at:
            return entries
        subnet, ends = _subnet(sample.identity)
        self.inventory.update(subnet, ends, now)
        unlisted = np.setdiff1d(np.flatnonzero(self.inventory.rows_of(self._ends) != NO_ROW), entries)
        self._identity = pa.concat_tables([merged, self._identity.take(unlisted)])
        self._times = np.append(self._times, -np.inf)[np.concatenate([entries, unlisted])]
        self._ends = ends + [self._ends[entry] for entry in unlisted.tolist()]
        self._rows = self.inventory.rows_of(self._ends)
        return np.arange(len(ends))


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


def _subnet(identity: pa.Table) -> tuple[Subnet, list[SubnetPort]]:
    subnet, ends, peers = Subnet(), [], []
    for guid, number, port_guid, label, description, peer_guid, peer_number, peer_description, serial, *make in zip(
        *(identity[name].to_pylist() for name in IDENTITY), strict=True
    ):
        ends.append(end := SubnetPort(guid_of(guid), int(number)))
        subnet.node(end.guid, description=description)
        port = subnet.port(end)
        port.guid = guid_of(port_guid) if port_guid else ""
        port.label, port.module_serial = cleaned_label(label or ""), cleaned_label(serial or "")
        port.module_make = read_make(*(text or "" for text in make))
        if peer_guid and peer_number and (peer := SubnetPort(guid_of(peer_guid), int(peer_number))) != end:
            peers.append((end, peer, peer_description))
    for end, peer, description in peers:  # after the nodes' own descriptions, which are fresher
        subnet.node(peer.guid, description=description)
        subnet.port(end).peer, subnet.port(peer).peer = peer, end
    subnet.guess_switches()
    for node in subnet.nodes.values():
        node.port_count = max(node.ports)
    return subnet, ends
