import numpy as np
import pytest

from sim_agents.faults import FAULTS
from sim_agents.quirks import Quirks
from sim_agents.simulation import Simulation

OWN_FABRIC = {"bad_nvlink": "nvl72-144", "rack_power": "fat-tree-128"}
OWN_FABRIC |= {name: "infiniband-128" for name, fault in FAULTS.items() if "infiniband" in fault.where}
OWN_FABRIC |= {"wrong_clique": "nvl72-144"}


def suffering(name, *place, workload="moe", fabric="small", steps=1, **options):
    simulation = Simulation(fabric, workload, nuisances=False)
    simulation.step()
    fault = simulation.inject(name, *place, **options)
    for _ in range(steps):
        simulation.step()
    return simulation, fault


def ber(simulation):
    return simulation.last.rises["fec_corrected_bits"] / 4.25e12


def pausing(simulation):
    return simulation.last.rises["pfc_tx_pause_us_p3"] / 1e7


def senders_of_pause(simulation):
    return {str(simulation.network.ends[port]) for port in np.flatnonzero(pausing(simulation) > 0.3)}


@pytest.mark.parametrize("name", FAULTS)
def test_every_fault_changes_what_is_reported_and_knows_its_place(name):
    options = {
        "nuisances": False,
        "quirks": Quirks(shared_modules="twin" in name, settings=FAULTS[name].needs_settings),
    }
    options["interval_s"] = 60 if FAULTS[name].needs_settings else 10  # settings are read once a minute
    healthy, faulty = (Simulation(OWN_FABRIC.get(name, "small"), "moe", **options) for _ in range(2))
    truth = faulty.inject(name, after_s=faulty.interval_s).truth
    same = [
        [(each.values.tobytes(), each.facts) for each in healthy.step()]
        == [(each.values.tobytes(), each.facts) for each in faulty.step()]
        for _ in range(3)
    ]
    assert same[0] and not same[2]
    assert truth.onset == faulty.start + faulty.interval_s
    assert truth.places and all(device in faulty.topology.devices for device, _ in truth.places)


def test_every_alert_kind_and_cause_can_be_injected():
    kinds = """bad_link link_degrading link_flapping link_down speed_mismatch miswired device_down device_silent
        pause_storm pfc_deadlock congestion uplink_imbalance ecn_ineffective lossless_drops latency counter_saturated
        overheating retransmissions adapter_missing adapter_fault pcie_degraded misconfigured nvlink_fabric
        subnet_manager"""
    causes = """dirty_connector damaged_fiber failing_transmitter module_or_seating shared_component stuck_receiver
        slow_receiver incast oversubscription module cooling firmware driver temperature power width speed errors
        mtu gid traffic_class pfc acs pkey fabric_manager switch link not_registered clique none not_initialised
        failover several_masters"""
    assert {kind for fault in FAULTS.values() for kind in fault.kinds} == set(kinds.split())
    assert {fault.cause for fault in FAULTS.values()} == {None, *causes.split()}


@pytest.mark.parametrize(
    ("name", "dim"),
    [
        ("dirty_connector", [False, True, False]),
        ("failing_transmitter", [True, True, False]),
        ("damaged_fiber", [False, True, True]),
        ("bad_module", [False, False, False]),
    ],
)
def test_each_cause_dims_its_own_readings(name, dim):
    simulation, fault = suffering(name)
    tx, rx = simulation.last.levels["tx_power_dbm"], simulation.last.levels["rx_power_dbm"]
    assert [power < -4 for power in (tx[fault.peer], rx[fault.port], rx[fault.peer])] == dim
    assert ber(simulation)[fault.port] == pytest.approx(2e-4, rel=0.4)
    assert np.median(ber(simulation)) < 1e-7


def test_bursts_lose_codewords_under_a_healthy_mean():
    simulation, fault = suffering("burst_errors")
    assert ber(simulation)[fault.port] < 1e-6
    assert simulation.last.rises["fec_uncorrectable_codewords"][fault.port] > 3


def test_faults_stacked_on_one_port_lose_every_codeword_and_no_more():
    simulation, fault = suffering("dirty_connector", severity=1)
    for _ in range(5):
        simulation.inject("dirty_connector", *fault.place, severity=1)
    simulation.step()
    assert simulation.last.rises["fec_uncorrectable_codewords"][fault.port] == pytest.approx(781_250_000, rel=0.001)


def test_a_bad_lane_stands_out():
    simulation, fault = suffering("bad_lane")
    lanes = sorted(simulation.last.rises[f"fec_corrected_bits_lane{lane}"][fault.port] for lane in range(4))
    assert lanes[3] > 1000 * lanes[2]


def test_a_decay_is_visible_for_minutes_before_it_loses_a_codeword():
    simulation, fault = suffering("slow_decay", severity=1)
    seen = []
    while not simulation.last.rises["fec_uncorrectable_codewords"][fault.port]:
        seen.append(ber(simulation)[fault.port])
        assert len(seen) < 100
        simulation.step()
    assert sum(each > 3e-6 for each in seen) > 12


def test_forwarded_bad_frames_show_on_cables_that_lose_no_codeword():
    simulation, fault = suffering("forwarded_crc")
    assert np.flatnonzero(simulation.last.rises["fec_uncorrectable_codewords"]).tolist() == [fault.port]
    assert np.count_nonzero(simulation.last.rises["crc_errors"]) > 10


def test_a_storm_follows_the_traffic_back_hop_by_hop():
    simulation, _ = suffering("stuck_nic", "gpu033", "mlx5_0", workload="allreduce", fabric="rail-512")
    devices = {sender.split()[0][:-2] for sender in senders_of_pause(simulation)}
    assert devices == {"gpu0", "leaf", "spine"}
    # The ring comes from the previous host, across the spine.
    assert {"gpu033 mlx5_0", "leaf01 swp32"} < senders_of_pause(simulation)
    assert len(senders_of_pause(simulation)) <= 10


def test_a_storm_blocks_flows_that_only_share_a_port_with_it():
    simulation, fault = suffering("stuck_nic", "gpu001", "mlx5_0", severity=1)
    received, bystander = simulation.last.rises["rx_bytes"], simulation.network.index["gpu005", "mlx5_2"]
    assert pausing(simulation).argmax() == fault.port and received[fault.port] == 0
    assert received[bystander] < 0.4 * 5e11 * 0.9
    simulation.clear(fault)
    simulation.step()
    assert senders_of_pause(simulation) == set()


def test_a_slow_receiver_pauses_but_still_receives():
    simulation, fault = suffering("slow_nic")
    assert 0.4 < pausing(simulation)[fault.port] < 0.85
    assert simulation.last.rises["rx_bytes"][fault.port] > 1e11


def test_an_incast_fills_and_marks_the_switch_port_while_its_receiver_stays_quiet():
    simulation, fault = suffering("incast")
    rises = simulation.last.rises
    assert rises["tx_bytes"][fault.port] > 0.95 * 5e11
    assert rises["ecn_marked_packets"].argmax() == fault.port
    assert pausing(simulation)[fault.peer] < 0.01


def test_a_deadlock_is_a_closed_ring_that_sends_nothing():
    simulation, fault = suffering("deadlock")
    device = simulation.network.device
    assert (device[simulation.network.peer[fault.cycle]] == np.roll(device[fault.cycle], -1)).all()
    assert len(set(device[fault.cycle])) == 4
    assert not simulation.last.rises["tx_bytes"][fault.cycle].any()


@pytest.mark.parametrize(("name", "seen_down"), [("brief_flaps", False), ("link_flapping", True)])
def test_flaps_are_counted_at_both_ends(name, seen_down):
    simulation, fault = suffering(name, severity=1, steps=0)
    downs, states = 0, set()
    for _ in range(18):
        simulation.step()
        downs += simulation.last.rises["link_downs"][[fault.port, fault.peer]]
        states.add(simulation.last.levels["oper_up"][fault.port])
    assert downs.tolist() == [3, 3]
    assert (0 in states) == seen_down


def test_a_rack_returns_from_a_reboot_with_new_boot_ids():
    simulation = Simulation("small", interval_s=60, nuisances=False)

    def boot_ids():
        return {report.declaration.device: report.declaration.boot_id for report in simulation.step()}

    before, rack = boot_ids(), {"gpu001", "gpu002", "gpu003", "gpu004"}
    simulation.inject("rack_reboot", "gpu002")
    assert [before.keys() - boot_ids().keys() for _ in range(4)] == [rack] * 4
    assert {device for device, boot_id in boot_ids().items() if boot_id != before[device]} == rack


def test_swapped_cables_change_four_neighbours():
    simulation, fault = suffering("swapped_cables")
    planned = {pair for link in simulation.topology.links for pair in ((link.a, link.b), (link.b, link.a))}
    seen = {
        ((report.declaration.device, port.name), port.neighbor)
        for report in simulation.step()
        for port in report.declaration.ports
    }
    assert {end for end, _ in seen - planned} == fault.truth.places
    assert len(fault.truth.places) == 4


def test_a_mild_incast_fills_its_port_with_few_marks_and_slows_every_host():
    healthy, _ = suffering("lost_codeword", workload="allreduce")
    simulation, fault = suffering("mild_incast", workload="allreduce")
    rises, nics = simulation.last.rises, simulation.network.nics
    assert rises["tx_bytes"][fault.port] > 0.95 * 5e11
    assert 0.005 < rises["ecn_marked_packets"][fault.port] / rises["tx_packets"][fault.port] < 0.04
    assert 0.6 < np.median(rises["tx_bytes"][nics] / healthy.last.rises["tx_bytes"][nics]) < 0.8


@pytest.mark.parametrize(("name", "pauses"), [("pfc_off_port", False), ("pauses_ignored", True)])
def test_with_pfc_off_at_one_end_the_switch_drops_and_the_nic_is_never_paused(name, pauses):
    simulation, fault = suffering(name)
    rises = simulation.last.rises
    assert (pausing(simulation)[fault.port] > 0.5) == pauses
    assert rises["pfc_rx_frames_p3"][fault.peer] == 0
    assert rises["rx_discards"][fault.port] > 1e5 and rises["packet_seq_errors"][fault.peer] > 1e5


def test_one_connection_hashes_unevenly_and_without_ecn_only_pauses_hold_senders_back():
    simulation = Simulation("fat-tree-128-4to1", nuisances=False, quirks=Quirks(one_connection=True, pfc_only=True))
    simulation.step()
    uplinks = simulation.last.rises["tx_bytes"][simulation.network.leaf_uplink]
    assert uplinks.min() == 0 and uplinks.max() > 2 * uplinks.mean()
    assert not simulation.last.rises["ecn_marked_packets"].any() and pausing(simulation).max() > 0.15
