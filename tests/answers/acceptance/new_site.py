"""A planned fabric of three cables, sampled once a minute, whose counters run at rates that a test sets."""

from collections import Counter, defaultdict
from contextlib import contextmanager

from collector.model.repairs import Repair
from collector.model.samples import Column, Declaration, Port, Report
from collector.store.repairs import repair_event
from tests.harness import Collector

PLAN = """device,port,rack,height,label,peer_device,peer_port,peer_rack,peer_height,peer_label
gpu1,eth0,R10,4,C1-A,leaf1,swp1,N1,40,C1-B
gpu2,eth0,R2,30,=C2,leaf1,swp2,N1,40,
gpu3,eth0,R2,8,<b>C3</b>,leaf1,swp3,N1,40,
"""
INTERVAL_S = 60
PORTS = {"gpu1": ["eth0"], "gpu2": ["eth0"], "gpu3": ["eth0"], "leaf1": ["swp1", "swp2", "swp3"]}
HEALTHY = {"admin_up": 1, "oper_up": 1, "speed_gbps": 400, "pre_fec_ber": 1e-9}
_COUNTERS = ("tx_bytes", "rx_bytes", "crc_errors", "link_downs")
_COLUMNS = tuple(map(Column, (*HEALTHY, *_COUNTERS, "infiniband", "medium", "effective_ber")))


class Site:
    def __init__(self, folder, config=None):
        folder.mkdir(exist_ok=True)
        (folder / "plan.csv").write_text(PLAN)
        self._data_dir, self._config = folder / "data", {"topology": [folder / "plan.csv"], **(config or {})}
        self.load, self.silent, self.clock, self.columns = 0.5, set(), None, _COLUMNS
        self.values, self.counts = defaultdict(dict), defaultdict(Counter)  # by host; a value of None is not reported

    @contextmanager
    def running(self):
        with Collector(self._data_dir, self._config, clock=self.clock) as self.collector:
            self.clock = self.collector.clock
            yield self

    def play(self, minutes):
        for _ in range(minutes):
            now = self.clock.now + INTERVAL_S
            self.collector.feed([self._report(device, now) for device in PORTS if device not in self.silent], now)

    def repair(self, device, **fields):
        repair = Repair(**{"id": device, "device": device, "port": "eth0", "action": "cleaned", **fields})
        self.collector.run(self.collector.service.fabric_side.ledger.commit([repair_event(repair)]))

    def get(self, **query):
        reply = self.collector.http.get("/api/v1/report", params=query)
        assert reply.status_code == 200, reply.text
        return reply

    def cables(self, **query):
        """By host."""
        return {min(each["device"], each["peer_device"]): each for each in self.get(**query).json()["cables"]}

    def verdicts(self, **query):
        return {host: cable["verdict"] for host, cable in self.cables(**query).items()}

    def _report(self, device, now):
        counts = self.counts[device]
        counts.update(dict.fromkeys(("tx_bytes", "rx_bytes"), round(self.load * 50e9 * INTERVAL_S)))
        values = HEALTHY | {name: counts[name] for name in _COUNTERS} | self.values[device]
        values = {name: values[name] for name, *_ in self.columns if values.get(name) is not None}
        declaration = Declaration(device, tuple(map(Port, PORTS[device])), self.columns, interval_s=INTERVAL_S)
        return Report.from_values(declaration, now, [values] * len(PORTS[device]))
