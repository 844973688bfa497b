"""History as the rest of the collector sees it. A full disk or a damaged file raises nothing: `files` reports it."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from threading import Lock
from typing import Any

from collector.model.history import DAY_S, TABLES, Minutes, joined
from collector.model.lateness import DEFAULT_SILENCE, SilenceLimit
from collector.model.samples import Endpoint
from collector.model.updates import Update
from collector.store.history.files import HistoryFiles
from collector.store.history.journal import Save
from collector.store.history.recorder import Recorder
from collector.store.history.view import View, in_memory
from collector.topology.names import port_key, same_device

# Roll-ups are the bulk of a save, so a large fabric's are saved less often. A crash loses the time since.
_PORTS_PER_WAITED_S, _LONGEST_WAIT_S = 1000, 120.0
Devices = Iterable[str] | None
Frame = Any  # a pandas DataFrame; see the package's docstring for why pandas is not imported here


class History:
    """Any thread may call any method. Queries block, and include what is not yet saved.

    Times are Unix seconds. `devices` is None for all, or names as the fabric spells them.
    """

    def __init__(self, directory: Path, clock: Callable[[], float]) -> None:
        self.files, self._clock = HistoryFiles(directory), clock
        stored = self.files.open()
        self._recorder = Recorder(stored, clock())
        self.position = stored.position  # a diagnoser sets it after recording, and reads on from it after a restart
        self._recording, self._saving = Lock(), Lock()  # take the second first; the engine waits only for the first
        self._roll_ups_saved_at = -float("inf")

    @property
    def has_news(self) -> bool:
        return self._recorder.has_news

    def record(self, update: Update, silence: SilenceLimit = DEFAULT_SILENCE) -> None:
        if update.declarations:
            with self._recording:
                self._recorder.record(update, silence)

    def save(self, everything: bool = False) -> None:
        with self._saving:
            with self._recording:
                save = self._take_unsaved(everything)
            if not self.files.save(save):
                with self._recording:
                    self._put_back(save)

    def forget_departed(self) -> None:
        """Free the numbers of the devices of which only sealed days still tell."""
        with self._saving:
            if (in_journal := self.files.unsealed_devices()) is not None:
                with self._recording:
                    self._recorder.forget_idle(self._clock() - DAY_S, in_journal)

    def close(self) -> None:
        self.save(everything=True)
        self.files.close()

    def devices(self) -> list[str]:
        """Those that were recorded in the last days."""
        with self._recording:
            return list(self._recorder.directory.entries)

    def serials(self, device: str) -> dict[str, str]:
        """Every port that such a device has had, with its last module."""
        with self._recording:
            entry = self._recorder.directory.entries.get(device)
        return dict(zip(entry.listing.ports, entry.listing.serials, strict=True)) if entry else {}

    def spelling_of(self, end: Endpoint) -> Endpoint | None:
        """The name under which a port was recorded in the last days, even if the fabric has forgotten it."""
        with self._recording:
            entries = self._recorder.directory.entries
            listings = [entries[end.device].listing] if end.device in entries else []
            others = [] if listings else [entry.listing for entry in entries.values()]
        listings += [each for each in others if same_device(each.name, end.device)]
        if len(listings) != 1:
            return None
        device, ports = listings[0].name, listings[0].ports
        alike = [end.port] if end.port in ports else [port for port in ports if port_key(port) == port_key(end.port)]
        return Endpoint(device, alike[-1]) if alike else None

    def events(self, since: float, until: float, devices: Devices = None, ports: Devices = None) -> Frame:
        """device, port ("" for a whole device), kind, time, until, count and detail, oldest first.

        An event happened between `time`, the sample before, and `until`, the last sample that showed it. One that
        overlaps the period is given whole. The count of `pause` and `unwatched` is seconds.
        """
        return self._ask("events", since, until, devices, None if ports is None else ["", *ports])

    def unwatched(self, since: float, until: float, devices: Devices = None) -> Frame:
        """Only the events of that kind."""
        return self._ask("unwatched", since, until, devices, None)

    def levels(self, since: float, until: float, devices: Devices = None, ports: Devices = None) -> Frame:
        """The roll-ups that overlap the period: device, port, time, until, and LEVELS and SHARES.

        `load` is the mean of the busier direction. The other levels are the worst that a sample showed.
        """
        return self._ask("levels", since, until, devices, ports)

    def totals(self, since: float, until: float, devices: Devices = None) -> Frame:
        """One row for each port that has any history in the period.

        device, port, watched_s, up_s, errors_watched_s, worst_ber, worst_effective_ber, mean_load, peak_load, and the
        count of each kind of event. Levels are those of the roll-ups that overlap the period. `damaged` says that
        records of the period were lost, so that no count or level proves the port clean.
        """
        return self._ask("totals", since, until, devices, None)

    def traffic(self, since: float, until: float, hosts: Iterable[str]) -> Minutes:
        """The minutes that overlap the period."""
        minutes: Minutes = self._ask("traffic", since, until, hosts, None)
        return minutes

    def of_hosts(self, since: float, until: float, hosts: Iterable[str]) -> tuple[Frame, Frame, Minutes]:
        """Their totals, events and traffic, from one reading."""
        answers: tuple[Frame, Frame, Minutes] = self._ask("of_hosts", since, until, hosts, None)
        return answers

    def watched_s(self, since: float, until: float, devices: Devices = None) -> Any:
        """A Series by device. One that was asked for and never seen has 0."""
        return self._ask("watched_s", since, until, devices, None)

    def _ask(self, question: str, since: float, until: float, devices: Devices, ports: Devices) -> Any:
        from collector.store.history import answers
        from collector.store.history.reader import HistoryReader

        names, port_names = (None if each is None else list(dict.fromkeys(each)) for each in (devices, ports))
        with ExitStack() as stack:
            with self._saving:
                now = self._clock()
                with self._recording:
                    listings, unsaved = in_memory(self._recorder, names, now)
                journal = stack.enter_context(self.files.reading())
            # After the journal's transaction has begun, so that a day sealed meanwhile is in at least one of them.
            view = View(now, self.files.directory, listings, unsaved, journal, self.files.sealed())
            reader = HistoryReader(view, since, until, names, port_names, self.files.note_damage)
            return getattr(answers, question)(reader)

    def _take_unsaved(self, everything: bool) -> Save:
        recorder, now = self._recorder, self._clock()
        recorder.settle(now)
        still_open = {"events": recorder.open_events()}
        tables = ["events", "modules", "notes"]
        # The ended and the open go together, or after a crash one could be both.
        due_s = min(len(recorder.directory.device) // _PORTS_PER_WAITED_S, _LONGEST_WAIT_S)
        if everything or abs(now - self._roll_ups_saved_at) >= due_s:
            still_open["roll_ups"], self._roll_ups_saved_at = recorder.roll_ups.open(), now
            still_open["traffic"] = recorder.traffic.open()
            tables += ["roll_ups", "traffic"]
        ended = {table: joined(TABLES[table], recorder.ended[table]) for table in tables}
        recorder.ended |= {table: [] for table in tables}
        listings, recorder.directory.unsaved, recorder.has_news = recorder.directory.unsaved, {}, False
        return Save(listings, ended, still_open, self.position)

    def _put_back(self, save: Save) -> None:
        recorder = self._recorder
        recorder.directory.unsaved = save.listings | recorder.directory.unsaved
        for table, ended in save.ended.items():
            recorder.ended[table].insert(0, ended)
        recorder.shed()
