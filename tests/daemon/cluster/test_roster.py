from collector.daemon.cluster.roster import Roster
from collector.daemon.cluster.unpacker import Arrival
from collector.engine import Engine
from collector.engine.diagnoser import Diagnoser
from collector.store.events import Event
from sim_agents.simulation import Simulation


def test_what_was_queued_before_a_retirement_does_not_undo_it():
    simulation, diagnoser = Simulation("small", nuisances=False), Diagnoser()
    reports, now, timeline = simulation.step(), simulation.now, diagnoser.stage.timeline
    roster = Roster(diagnoser, {"old-shard": now + 1, "leaf01": now + 1})
    roster.news.append(Event("shard", "old-shard", {"heard_at": now}))
    roster.read_news(now + 2)
    for shard in ("old-shard", "shard"):
        for update in Engine(source=shard).ports.step(reports, now):
            roster.take(Arrival(update, "samples", {}), now + 2)
    assert list(timeline.shards_heard_at) == ["shard"]
    assert set(timeline.devices_of("shard")) == set(simulation.topology.devices) - {"leaf01"}
