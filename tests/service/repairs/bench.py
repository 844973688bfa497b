"""A daemon that watches the rig, and a technician who works on one of its cables."""

from contextlib import ExitStack

from collector.model.samples import Make
from tests.harness import Clock, Collector
from tests.rig import START, Rig, at

NEAR, FAR = "leaf0 swp11", "spine0 swp1"
SOAK_S, SETTLE_S = 300, 30
ACME = Make("ACME", "AX-400", "1.2")


class Bench:
    def __init__(self, data_dir, config=None, **rig_options):
        self.rig, self._data_dir = Rig(neighbors=True, **rig_options), data_dir
        self._config = {"repairs": {"soak_s": SOAK_S, "settle_s": SETTLE_S}, **(config or {})}
        self._clock, self._running = Clock(START), ExitStack()
        for end in self.rig.ports:
            self.fit(str(end), f"{end.device}-{end.port}".upper())

    def __enter__(self):
        self.collector = self._running.enter_context(Collector(self._data_dir, self._config, clock=self._clock))
        self.http, self.side = self.collector.http, self.collector.service.fabric_side
        return self

    def __exit__(self, *_):
        self._running.close()

    def restart(self, down_s=0):
        self.__exit__()
        for _ in range(round(down_s / self.rig.interval)):
            self.rig.reports()
        self._clock.now = self.rig.now
        self.__enter__()

    def run(self, seconds):
        for _ in range(round(seconds / self.rig.interval)):
            self.collector.feed(self.rig.reports(), self.rig.now)
        self.collector.run(self.side.repairs.review())
        self.collector.feed()
        return self

    def fit(self, port, serial, make=ACME):
        self.rig.ports[at(port)] = self.rig.ports[at(port)]._replace(module_serial=serial).with_make(make)

    def spoil(self, port=NEAR):
        """Returns the alert."""
        self.run(120).rig.ber(port, 1e-4)
        return self.run(60).alert

    def unplug(self, port=NEAR):
        """The drop that any work causes."""
        self.rig.bump(port, both=True, link_downs=1, crc_errors=40)

    def record(self, action, port=NEAR, **fields):
        reply = self.http.post("/api/v1/repairs", json={**at(port)._asdict(), "action": action, **fields})
        assert reply.status_code == 201, reply.text
        return reply.json()

    def get(self, route, **query):
        reply = self.http.get(f"/api/v1/{route}", params=query)
        assert reply.status_code == 200, reply.text
        return reply.json()

    @property
    def repairs(self):
        """Oldest first."""
        return self.get("repairs")["repairs"][::-1]

    @property
    def repair(self):
        (repair,) = self.repairs
        return repair

    @property
    def alert(self):
        (alert,) = self.collector.alerts(state="firing")
        return alert
