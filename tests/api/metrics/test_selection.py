import numpy as np
import pytest

from collector.api.metrics.selection import MOST_UNHEALTHY, WORST_PER_SIGNAL, exports_all, worst_ports
from tests.api.metrics.scraping import Shard, by_port, samples
from tests.harness import Collector

WORST = {"metrics": {"ports": "worst"}}


@pytest.mark.parametrize(
    ("mode", "ports", "everything"),
    [("auto", 4096, True), ("auto", 4097, False), ("all", 262_144, True), ("worst", 1, False)],
)
def test_the_default_follows_the_fabrics_size(mode, ports, everything):
    assert exports_all(mode, ports) is everything


def test_a_flood_of_faults_is_capped_and_keeps_the_gravest():
    health = np.ones(50_000)
    health[-3:] = 2
    chosen = worst_ports(health, np.zeros(len(health), bool), [])
    assert len(chosen) == MOST_UNHEALTHY and list(chosen[-3:]) == [49_997, 49_998, 49_999]


def test_ports_that_tie_do_not_take_turns():
    load, nothing = np.ones(5000), np.zeros(5000)
    load[4000], load[100:200] = 2, np.nan
    assert list(worst_ports(nothing, nothing > 0, [load])) == [*range(WORST_PER_SIGNAL - 1), 4000]


def test_worst_mode_has_few_ports_each_with_its_far_end_and_every_device(tmp_path):
    with Collector(tmp_path, WORST) as collector:
        simulation = collector.simulate("rail-512")
        simulation.inject("dirty_connector", "leaf03", "swp40")
        collector.play(simulation, 90)
        health = by_port(collector, "health")
        peers = {(each.labels["peer_device"], each.labels["peer_port"]) for each in samples(collector, "port_info")}
        highest = {each.labels["device"]: each.value for each in samples(collector, "device_max_pre_fec_ber_ratio")}
        assert highest["leaf03"] == by_port(collector, "pre_fec_ber_ratio")["leaf03", "swp40"]
    assert health["leaf03", "swp40"] > 0
    assert len(health) <= 400 and peers == set(health)
    assert set(highest) == set(simulation.topology.devices)


def test_a_shard_exports_its_suspects_and_links_that_went_down(tmp_path):
    with Collector(tmp_path, WORST, role=Shard) as shard:
        simulation = shard.simulate("rail-512")
        simulation.inject("dirty_connector", "leaf03", "swp40")
        simulation.inject("link_down", "leaf09", "swp41", after_s=30)
        shard.play(simulation, 90)
        health = by_port(shard, "health")
        assert not samples(shard, "device_up")
    assert health["leaf03", "swp40"] > 0 and health["leaf09", "swp41"] == -1
