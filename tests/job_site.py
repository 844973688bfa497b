"""The rig's fabric under a running collector, with jobs on it."""

from contextlib import contextmanager

from tests.harness import Collector
from tests.rig import Rig

SWITCHES = {"leaf0", "leaf1", "spine0", "spine1"}


class Cluster(Rig):
    """The rig's fabric under a collector. Its NICs count timeouts, unless `without` names them."""

    def __init__(self, collector, silent=(), **options):
        super().__init__(**{"neighbors": True, "extra": {"ack_timeouts": 0}} | options)
        self.collector, self.now, self.silent = collector, collector.clock.now, set(silent)

    def play(self, seconds):
        for _ in range(round(seconds / self.interval)):
            self.collector.feed(self.reports(), self.now)
        return self

    def start(self, **nodes_by_id):
        put_jobs(self.collector, **nodes_by_id).raise_for_status()
        return self

    def idle(self, *ports):
        for port in ports:
            self.both(port, rx_bytes=0, tx_bytes=0)

    def drop_twice(self, port, timeouts=0):
        for _ in range(2):
            self.bump(port, both=True, link_downs=1)
            self.bump(port, ack_timeouts=timeouts // 2)
            self.play(40)

    def slow_to(self, pace):
        return slow_to(self, pace)

    def impact(self, job):
        return impact(self.collector, job=job)

    def verdict(self, job):
        return self.impact(job)["network_at_fault"]


def slow_to(rig, pace, hosts="gpu"):
    for end in rig.peers:
        if end.device.startswith(hosts):
            rig.load(str(end), 0.4 * pace)
    return rig


@contextmanager
def cluster(tmp_path, config=None, warm_s=80, **options):
    with Collector(tmp_path, config) as collector:
        yield Cluster(collector, **options).play(warm_s)


def put_jobs(collector, **nodes_by_id):
    jobs = [{"id": name, "user": "ml", "nodes": nodes} for name, nodes in nodes_by_id.items()]
    return collector.http.put("/api/v1/jobs", json={"jobs": jobs})


def impact(collector, **query):
    return collector.http.get("/api/v1/impact", params=query).raise_for_status().json()
