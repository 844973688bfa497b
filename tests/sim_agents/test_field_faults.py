import numpy as np
import pytest

from sim_agents.quirks import Quirks
from sim_agents.simulation import Simulation


def suffering(name, *place, fabric="small", interval_s=10, quirks=None, **options):
    simulation = Simulation(fabric, "moe", interval_s=interval_s, nuisances=False, quirks=quirks)
    return simulation, simulation.inject(name, *place, **options)


def rises(simulation, name, steps=1):
    """Steps x ports."""
    return np.array([simulation.step() and simulation.last.rises[name] for _ in range(steps)])


@pytest.mark.parametrize("interval_s", [60, 600])
@pytest.mark.parametrize(
    ("name", "counter", "per_hour"),
    [
        ("slow_flaps", "link_downs", 10),
        ("error_bursts", "fec_uncorrectable_codewords", 100_000),
        ("link_flapping", "link_downs", 60),
        ("two_flaps", "link_downs", 2),
    ],
)
def test_a_returning_fault_returns_as_often_at_any_cadence(name, counter, per_hour, interval_s):
    simulation, fault = suffering(name, interval_s=interval_s, severity=1)
    assert rises(simulation, counter, 3600 // interval_s)[:, fault.port].sum() == pytest.approx(per_hour, rel=0.21)


def test_a_long_sample_holds_every_round_of_a_watchdog():
    simulation, fault = suffering("watchdog_storm", interval_s=450, severity=1)
    assert rises(simulation, "pfc_watchdog_events")[0, fault.peer] == 5
    assert simulation.last.rises["pfc_tx_pause_us_p3"][fault.port] == pytest.approx(300e6, rel=0.05)


def test_a_decay_over_days_takes_hours_from_the_first_sign_to_the_limit():
    simulation, fault = suffering("decay_over_days", interval_s=600, severity=1)
    ber = rises(simulation, "raw_errors", 144)[:, fault.port] / (600 * 4.25e11)
    assert ber[:36].max() < 1e-6 and ber[-1] > 3e-4
    assert np.count_nonzero((ber > 1e-6) & (ber < 3e-5)) > 18


def test_in_a_bad_batch_most_host_cables_are_bad():
    simulation, fault = suffering("bad_batch", severity=1)
    ber = rises(simulation, "raw_errors")[0] / 4.25e12
    assert np.flatnonzero(ber > 1e-6).tolist() == sorted(fault.ports()) and len(fault.ports()) == 20
    assert np.median(ber[simulation.network.faces_nic]) == pytest.approx(2e-5, rel=0.3)


def test_dim_light_reads_under_the_limit_even_on_a_wrong_sensor_and_makes_few_errors():
    simulation, fault = suffering("dim_light", severity=0, quirks=Quirks(sensor_error_db=3))
    assert rises(simulation, "raw_errors")[0, fault.port] / 4.25e12 < 1e-6
    assert simulation.last.levels["rx_power_dbm"][fault.port] == pytest.approx(-9, abs=0.15)


def test_a_narrow_link_has_one_lane_at_a_quarter_of_the_speed():
    simulation, fault = suffering("narrow_link", fabric="infiniband-128", quirks=Quirks(link_retry=True))
    assert not rises(simulation, "fec_corrected_bits_lane1")[0, fault.ports()].any()
    assert [simulation.last.levels[name][fault.peer] for name in ("lanes", "speed_gbps")] == [1, 100]


@pytest.mark.parametrize(("name", "numbers"), [("line_card", range(9, 17)), ("dead_twin_module", (11, 12))])
def test_a_shared_part_takes_down_its_own_ports(name, numbers):
    simulation, _ = suffering(name, "leaf01", "swp12", quirks=Quirks(shared_modules=True))
    down = [simulation.network.ends[port] for port in np.flatnonzero(rises(simulation, "link_downs"))]
    assert [port for device, port in down if device == "leaf01"] == [f"swp{number}" for number in numbers]


def test_a_rack_without_power_loses_its_leaf_too():
    simulation, _ = suffering("rack_power", "gpu006", fabric="fat-tree-128")
    missing = simulation.topology.devices.keys() - {each.declaration.device for each in simulation.step()}
    assert missing == {"gpu005", "gpu006", "gpu007", "gpu008", "leaf02"}


def test_links_return_before_late_agents():
    simulation, fault = suffering("late_agents", interval_s=120)
    seen = [(len(simulation.step()), simulation.last.levels["oper_up"][fault.peer]) for _ in range(5)]
    assert seen == [(10, 0), (10, 0), (10, 1), (10, 1), (14, 1)]
