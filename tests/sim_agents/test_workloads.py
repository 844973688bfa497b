import pytest

from sim_agents.simulation import Simulation
from sim_agents.workloads import Workload


def utilisation(simulation):
    simulation.step()
    return simulation.last.rises["tx_bytes"] * 8e-9 / simulation.interval_s / simulation.network.speed_gbps


def quiet(fabric, *workload):
    return Simulation(fabric, Workload(*workload), nuisances=False)


@pytest.mark.parametrize("workload", ["allreduce", "allgather"])
def test_collectives_stay_on_their_rails(workload):
    simulation = quiet("rail-512-8to1", workload)
    used = utilisation(simulation)
    assert used[simulation.network.trunk].max() == 0
    assert used[simulation.network.is_nic].min() > 0.3


def test_all_to_all_saturates_a_thin_spine_and_slows_the_step():
    thin, full = quiet("rail-512-8to1", "moe", "spray"), quiet("rail-512", "moe", "spray")
    assert utilisation(thin)[thin.network.trunk].min() > 0.75
    assert utilisation(full)[full.network.trunk].max() < 0.55
    assert thin.last.step_time_s > 3 * full.last.step_time_s


def test_experts_that_spill_out_of_a_rack_slow_the_step():
    inside, spilling = (quiet("nvl72-144", "moe", "spray", experts) for experts in (72, 144))
    assert spilling.last.step_time_s > 1.1 * inside.last.step_time_s


def test_spraying_avoids_the_collisions_of_hashing():
    hashed, sprayed = (quiet("fat-tree-512", "allgather", routing) for routing in ("ecmp", "spray"))
    uplinks = hashed.network.leaf_uplink
    assert utilisation(sprayed)[uplinks].std() < 0.1 * utilisation(hashed)[uplinks].std()
    assert sprayed.last.step_time_s < hashed.last.step_time_s


def test_the_slowest_flow_sets_the_step_time():
    simulation = quiet("rail-512", "allreduce", "spray")
    assert simulation.last.step_time_s == pytest.approx(0.55 + 180 / 400)
    simulation.inject("slow_link", "gpu007", "mlx5_2")
    simulation.step()
    assert simulation.last.step_time_s == pytest.approx(0.55 + 180 / 200, rel=0.02)


def test_a_checkpoint_is_a_short_burst():
    simulation = quiet("small", "checkpoint")
    assert [utilisation(simulation).max() > 0.8 for _ in range(31)] == [False] * 28 + [True, True, False]


@pytest.mark.parametrize("fabric", ["three-tier-128", "two-site-128", "nvl72-144"])
def test_a_switch_sends_what_it_receives(fabric):
    simulation = quiet(fabric, "moe")
    simulation.inject("link_down", "spine01")
    flow_out = utilisation(simulation) * simulation.network.speed_gbps
    for rows in simulation.network.rows:
        if simulation.network.on_switch[rows.start]:
            assert flow_out[rows].sum() == pytest.approx(flow_out[simulation.network.peer[rows]].sum(), rel=0.08)
