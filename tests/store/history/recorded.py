"""The rig's fabric, with its history kept in a folder."""

from collector.engine import Engine
from collector.store.history.history import History
from collector.store.history.sealing import seal
from tests.rig import START, Rig

PORT = "leaf0 swp1"


class Recorded(Rig):
    def __init__(self, directory, start=START, **options):
        super().__init__(**options)
        self.directory, self.now, self.start = directory / "history", start, start
        self.open()

    def open(self):
        self.history = History(self.directory, lambda: self.now)
        self.engine.diagnoser.on_update = self.history.record

    def checkpoints(self):
        return self.engine.ports.devices.checkpoints(list(self.engine.ports.devices.reporters))

    def restart(self, killed=False, checkpoints=None):
        (self.history.files if killed else self.history).close()
        checkpoints = checkpoints or self.checkpoints()
        self.engine = Engine(self.detectors, self.topology)
        for checkpoint in checkpoints:
            self.engine.ports.devices.restore(checkpoint)
        self.open()

    def run(self, seconds):
        """Only the port stage, which is all that history needs."""
        for _ in range(round(seconds / self.interval)):
            self.take(self.reports())
        return self

    def take(self, reports):
        for update in self.engine.ports.step(reports, self.now):
            self.history.record(update)

    def seal(self):
        self.history.save(everything=True)
        while day := self.history.files.due_for_sealing(self.now):
            seal(self.directory, day.day, day.serial)

    def events(self, kind, place=PORT):
        """As (time, until, count), in seconds from the start."""
        device, _, port = place.partition(" ")
        found = self.history.events(self.start, self.now, [device])
        found = found[(found["kind"] == kind) & (found["port"] == port)]
        rows = zip(found["time"] - self.start, found["until"] - self.start, found["count"], strict=True)
        return [(time, until, round(count, 3)) for time, until, count in rows]

    def totals_at(self, place=PORT, since=None):
        found = self.history.totals(since or self.start, self.now).set_index(["device", "port"])
        return found.loc[tuple(place.split())]

    def answers(self):
        queries = (self.history.events, self.history.levels, self.history.totals, self.history.watched_s)
        return [query(self.start, self.now, devices) for query in queries for devices in (None, ["gpu1", "leaf0"])]
