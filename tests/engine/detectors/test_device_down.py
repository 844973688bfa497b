from tests.rig import two_tiers, warm


def kill(rig, *devices):
    rig.silent |= set(devices)
    for end, far in rig.peers.items():
        if end.device in devices:
            rig.set(str(far), oper_up=0, rx_bytes=0, tx_bytes=0)
            rig.bump(str(far), link_downs=1)


def test_a_dead_switch_is_one_alert_with_its_neighbours_affected():
    rig = warm()
    kill(rig, "leaf0")
    assert rig.run(200).seen == ["device_down leaf0"]
    assert len(rig.only.affected) == 8 and rig.only.hosts == ("gpu0", "gpu1", "gpu2", "gpu3")
    rig.heal()
    assert rig.run(200).only.state == "resolved"


def test_the_load_that_a_dead_spine_pushes_onto_the_other_is_its_symptom():
    rig = warm()
    kill(rig, "spine0")
    for port in (13, 14):
        rig.load(f"leaf0 swp{port}", 0.99, marked=0.3)
    assert rig.run(400).seen == ["device_down spine0"]


def test_a_rack_of_hosts_that_reboots_is_one_alert():
    rig = warm(topology=two_tiers(rack="r1"))
    kill(rig, "gpu0", "gpu1", "gpu2", "gpu3")
    rig.run(200).silent = set()
    for end in rig.peers:
        if end.device.startswith("gpu"):
            rig.set(str(end), oper_up=0)
    rig.run(40).heal()
    assert rig.run(300).seen == ["device_down gpu0"]
    assert "rack r1" in rig.only.summary and rig.only.state == "resolved"


def test_silence_that_turns_out_to_be_death_is_one_incident():
    rig = warm()
    rig.silent = {"leaf0"}
    silent = rig.run(60).only
    kill(rig, "leaf0")
    assert rig.run(60).seen == ["device_silent leaf0", "device_down leaf0"]
    assert rig.last.incident_id == silent.id
