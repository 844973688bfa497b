from collector.engine.fabric.timeline import Duties
from tests.rig import warm


def test_a_shard_that_stops_publishing_is_one_alert_until_it_returns():
    rig = warm()
    stage = rig.engine.diagnoser.stage
    stage.fabric.add_shard("east")
    stage.timeline.shards_heard_at["east"] = rig.now
    assert rig.run(20).seen == []
    assert rig.run(20).seen == ["shard_lost east"]
    states = []
    for _ in range(4):
        stage.timeline.shards_heard_at["east"] = rig.now + 10
        states.append(rig.run(10).only.state)
    assert states == ["firing", "firing", "resolved", "resolved"]


def test_a_target_that_another_shard_reads_is_not_named():
    rig = warm()
    stage = rig.engine.diagnoser.stage
    stage.fabric.add_shard("east")
    stage.timeline.shards_heard_at["east"] = rig.now
    stage.timeline.shard_duties["east"] = Duties(["gpu1", "leaf9"], [])
    assert rig.run(40).only.summary.endswith("1 device unwatched. 1 gNMI target did not fail over: leaf9.")
