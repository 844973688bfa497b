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
