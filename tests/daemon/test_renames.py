"""A device under two spellings, through gRPC, ports.db and a cluster's roster."""

from contextlib import closing

import pytest

from collector.daemon.cluster.packer import roll
from collector.daemon.cluster.roster import Roster
from collector.daemon.cluster.unpacker import Arrival
from collector.engine import Engine
from collector.engine.diagnoser import Diagnoser
from collector.store.checkpoints import CheckpointStore
from collector.store.events import Event
from tests.daemon.processes import plain_device, plain_report
from tests.harness import Clock, Collector
from tests.wire.streams import RawStream

EAST, WEST = "gpu7.east.example", "gpu7.west.example"


def stream(collector, name, samples=6):
    declaration = plain_device(name)
    for _ in range(samples):
        collector.advance(10)
        with RawStream(collector.grpc_address, collector.clock) as agent:
            agent.declare(declaration, f"{name}{collector.clock()}")
            agent.report(plain_report(declaration, collector.clock(), ber=2e-4), 1)
            assert agent.finish()[0] == "OK"
    collector.feed()


def saved(directory):
    with closing(CheckpointStore(directory)) as store:
        return {each.declaration.device: each.time for each in store.load()}


def test_a_rename_and_the_domain_that_it_showed_outlive_a_restart(tmp_path):
    clock = Clock()
    with Collector(tmp_path, clock=clock) as collector:
        stream(collector, "gpu7")
        stream(collector, EAST)
    with Collector(tmp_path, clock=clock) as collector:
        stream(collector, WEST, samples=1)
        stream(collector, "GPU7", samples=1)
        assert set(collector.service.port_side.admission.registrations) == {"gpu7", WEST}
        alerts = [(each["kind"], each["device"]) for each in collector.alerts() if each["device"] != WEST]
        assert alerts == [("bad_link", "gpu7")]


@pytest.mark.parametrize("ages", [(900, 0), (0, 900)])
def test_saved_baselines_of_both_spellings_become_one_device(tmp_path, ages):
    clock = Clock()
    with closing(CheckpointStore(tmp_path)) as store:
        for name, age in zip(("gpu7", EAST), ages, strict=True):
            engine = Engine()
            engine.step([plain_report(plain_device(name), clock() - age)], clock() - age)
            store.save(engine.ports.devices.checkpoints([name]))
    with Collector(tmp_path, clock=clock) as collector:
        assert list(collector.service.port_side.admission.registrations) == ["gpu7"]
    assert saved(tmp_path) == {"gpu7": clock()}
    with Collector(tmp_path, clock=clock) as collector:
        stream(collector, EAST)
        assert [(each["kind"], each["device"]) for each in collector.alerts()] == [("bad_link", "gpu7")]


def test_a_shards_roll_call_under_another_spelling_adds_no_device():
    diagnoser, retired = Diagnoser(), {}
    roster, timeline = Roster(diagnoser, retired), diagnoser.stage.timeline

    def roll_call(name):
        roster.take(Arrival(roll([(plain_device(name), 1000.0)], 1200, 0), "overdue", {}), 1200)

    for name in (EAST, "gpu7", "GPU7"):
        roll_call(name)
    assert timeline.unheard_since(1200) == [EAST]
    retired[EAST] = 1100
    roster.news.append(Event("retired", EAST, {"at": 1100}))
    roster.read_news(1200)
    for name in ("gpu7", WEST):
        roll_call(name)
    assert timeline.unheard_since(1200) == [WEST]
