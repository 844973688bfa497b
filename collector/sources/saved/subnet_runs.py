"""Saved runs of ibdiagnet2 and saved copies of UFM Telemetry, turned into one recording for `analyze`."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
from pydantic import ValidationError

from collector.model.catalogue import CATALOGUE
from collector.model.errors import InputError
from collector.model.samples import Declaration, Report
from collector.parsing.saved_text import read_head
from collector.sources.common.readings import real
from collector.sources.infiniband import ibdiagnet
from collector.sources.infiniband.counters import stream_values
from collector.sources.infiniband.inventory import SubnetInventory
from collector.sources.infiniband.ufm_reader import UfmReader, seconds
from collector.sources.infiniband.ufm_settings import UfmRule, column_rules
from collector.sources.infiniband.ufm_table import UfmFile
from collector.sources.recordings.files import expand
from collector.sources.recordings.naming import Naming
from collector.sources.recordings.writer import RecordingWriter
from collector.topology.formats import ibdiagnet as database

log = logging.getLogger(__name__)

# What these sources can give, besides the names in UFM's rules.
_NAMES = (
    *("admin_up", "oper_up", "subnet_active", "infiniband", "speed_gbps", "lanes", "fec", "link_retry", "medium"),
    *("rx_power_dbm", "tx_power_dbm", "rx_power_low_dbm", "tx_power_low_dbm", "module_temp_high_c"),
)


class SavedRuns:
    """Sorts the paths, by their content, into its own and the `recordings`."""

    def __init__(self, paths: Sequence[Path], naming: Naming) -> None:
        self.recordings: list[Path] = []
        self._runs: dict[Path, float] = {}
        self._copies: list[UfmFile] = []
        self._rules = column_rules(dict(_rules_of(naming)))
        for path in dict.fromkeys(file for given in paths for file in _databases_under(given) or expand([given])):
            if not self._takes(path, naming):
                self.recordings.append(path)

    def __bool__(self) -> bool:
        return bool(self._runs or self._copies)

    def write(self, target: Path) -> None:
        names = {*_NAMES, *(rule.name for _, rule in self._rules)}
        with RecordingWriter(target, [name for name in CATALOGUE if name in names]) as recording:
            recording.write(self._read_runs())
            recording.write(self._read_copies())

    def _takes(self, path: Path, naming: Naming) -> bool:
        try:
            head = read_head(path)
        except InputError:
            return False
        if database.recognises(head):
            if (time := ibdiagnet.time_of(head)) is None:
                raise InputError(f"{path}: has no RUN_INFO table with the date of the run")
            self._runs[path] = time
        elif ibdiagnet.recognises(head):
            raise InputError(f"{path}: give the .db_csv file of this run, or its directory")
        elif head and not head.startswith("PAR1") and (copy := _ufm_copy(path, self._rules, naming)):
            self._copies.append(copy)
        else:
            return False
        return True

    def _read_runs(self) -> Iterator[Report]:
        if len(set(self._runs.values())) == 1:
            log.warning("one run of ibdiagnet shows no rise of any counter; give several, or use inspect")
        inventory = SubnetInventory(Declaration("", (), (), source="ibdiagnet"))
        for path, time in sorted(self._runs.items(), key=lambda run: run[1]):
            run = ibdiagnet.read_run(path, with_companions=True)
            run.subnet.add_down_ports()
            values = {
                end: {"infiniband": 1, **port.state, **stream_values(run.readings[end])}
                for end, port in run.subnet.ports()
                if port.state.get("oper_up") == 0 or (port.state and not run.readings[end].errors_unreadable)
            }
            yield from inventory.reports_of(run.subnet, values, time)

    def _read_copies(self) -> Iterator[Report]:
        reader = UfmReader(SubnetInventory(Declaration("", (), (), source="ufm")), None, "")
        for copy in sorted(self._copies, key=_first_time):
            reader.warn.prefix = f"{copy.path}: "
            try:
                for sample in reader.samples(copy):
                    yield from reader.reports(sample, only_new=False)[0]
            except InputError as error:
                raise InputError(f"{copy.path}: {error}") from None


def last_run(paths: Sequence[Path]) -> tuple[float, Path] | None:
    """The time and the file of the latest run of ibdiagnet among them."""
    runs = []
    for path in (file for given in paths for file in _databases_under(given) or [given]):
        with suppress(InputError):  # a damaged recording is its own reader's business
            if database.recognises(head := read_head(path, (b"START_",))) and (time := ibdiagnet.time_of(head)):
                runs.append((time, path))
    return max(runs, default=None)


def _databases_under(path: Path) -> list[Path]:
    """A directory of one run, or of directories that each hold one."""
    folders = [path, *sorted(filter(Path.is_dir, path.iterdir()))] if path.is_dir() else []
    found = []
    for folder in folders:
        with suppress(PermissionError):
            found += database.databases_in(folder)
    with suppress(InputError):
        found += expand([path]) if found else []
    return found


def _rules_of(naming: Naming) -> Iterable[tuple[str, UfmRule]]:
    for theirs, ours in naming.maps:
        with suppress(ValidationError):  # a name such as `device`, which only a recording has
            yield theirs, UfmRule(name=ours)


def _ufm_copy(path: Path, rules: list[tuple[str, UfmRule]], naming: Naming) -> UfmFile | None:
    """A file that has, or is given, a recording's `time` and `device` columns is a recording."""
    try:
        copy = UfmFile(path, rules)
    except (pa.ArrowException, OSError):
        return None
    with suppress(InputError):
        naming.positions(copy.titles)
        return None
    return None if copy.missing else copy


def _first_time(copy: UfmFile) -> float:
    position = next(field.position for field in copy.fields if field.rule.name == "timestamp")
    return float(seconds(np.array(real("".join(copy.first_row[position : position + 1])) or 0.0)))
