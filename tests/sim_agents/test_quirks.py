from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from collector.model.errors import InputError
from collector.wire.codec import Decoder, encode_declaration, encode_report
from sim_agents.quirks import Quirks
from sim_agents.simulation import Simulation


def site(fabric="small", interval_s=10, **quirks):
    return Simulation(fabric, "moe", interval_s=interval_s, nuisances=False, quirks=Quirks(**quirks))


def read(simulation, place, steps=1):
    """What one port reports."""
    readings = []
    for _ in range(steps):
        report = next(each for each in simulation.step() if each.declaration.device == place[0])
        row = [port.name for port in report.declaration.ports].index(place[1])
        readings.append(report.port_values(row) | {"time": report.time})
    return readings


def true_ber(simulation):
    return simulation.last.rises["raw_errors"] / simulation.last.rises["line_bits"]


def test_a_cached_reading_repeats_under_new_times_and_then_covers_a_whole_refresh():
    readings = read(site(refresh_s=25), ("leaf01", "swp1"), 14)[3:]
    assert {after["time"] - before["time"] for before, after in pairwise(readings)} == {10}
    codewords = [after["fec_bin_0"] - before["fec_bin_0"] for before, after in pairwise(readings)]
    assert Counter(round(count / 78_125_000) for count in codewords) == {0: 6, 25: 4}


def test_an_average_since_the_last_clear_hides_a_new_fault_that_differencing_shows():
    simulation = site(ber_since_clear=True)
    fault = simulation.inject("bad_module", after_s=10)
    first, *_, last = read(simulation, fault.place, 7)
    assert not [name for name in last if name.startswith("fec_")]
    assert last["pre_fec_ber"] < 1e-5 and last["ber_window_s"] - first["ber_window_s"] == 60
    recent = (last["pre_fec_ber"] * last["ber_window_s"] - first["pre_fec_ber"] * first["ber_window_s"]) / 60
    assert recent == pytest.approx(2e-4, rel=0.3)
    simulation.inject("counter_clear", fault.place.device)
    (cleared,) = read(simulation, fault.place)
    assert (cleared["ber_window_s"], cleared["pre_fec_ber"]) == (10, pytest.approx(2e-4, rel=0.3))


def test_healthy_ber_spreads_over_four_decades():
    simulation = site("rail-512", wide_ber=True)
    simulation.step()
    ber = true_ber(simulation)
    assert np.median(ber) == pytest.approx(4e-9, rel=0.4)
    assert 1e4 * ber.min() < ber.max() < 2e-6


def test_modules_warm_when_the_job_starts_and_stay_under_their_limit():
    simulation = site(interval_s=300, warm_when_busy=True)
    simulation.inject("idle_job", for_s=600)
    _, idle, *_, busy = read(simulation, ("gpu001", "mlx5_0"), 5)
    assert idle["tx_bytes"] == 0 < busy["tx_bytes"]
    assert idle["module_temp_c"] + 7 < busy["module_temp_c"]
    assert simulation.last.levels["module_temp_c"].max() < 67


def test_two_ports_of_a_module_have_one_serial_and_one_temperature():
    simulation = site(shared_modules=True)
    simulation.inject("hot_module", "leaf01", "swp4")
    for _ in range(6):
        leaf = next(each for each in simulation.step() if each.declaration.device == "leaf01")
    serials = [port.module_serial for port in leaf.declaration.ports]
    assert serials[::2] == serials[1::2] and len(set(serials)) == 8
    assert [row for row in range(16) if leaf.port_values(row)["module_temp_c"] > 65] == [2, 3]


def test_a_sensor_error_is_fixed_and_leaves_the_errors_alone():
    exact, off = site(), site(sensor_error_db=2)
    errors = []
    for _ in range(2):
        exact.step(), off.step()
        errors.append(off.last.levels["rx_power_dbm"] - exact.last.levels["rx_power_dbm"])
    assert errors[0] == pytest.approx(errors[1], abs=0.02) and 1.8 < np.abs(errors[0]).max() < 2.02
    assert (true_ber(exact) == true_ber(off)).all()


def test_control_packets_are_discarded_on_some_switch_ports_and_on_no_lossless_priority():
    simulation = site(interval_s=600, control_discards=True)
    ports = [each.port_values(row) for each in simulation.step() for row in range(len(each.declaration.ports))]
    discarding = [port for port in ports if port["rx_discards"]]
    assert 15 < len(discarding) < 45 and not any(port["rx_discards_p3"] for port in discarding)


def test_link_retry_turns_lost_codewords_into_effective_errors_that_cost_no_frames():
    simulation = site("infiniband-128", 600, link_retry=True)
    (port,) = read(simulation, simulation.inject("bad_module", severity=0.3).place)
    assert (port["fec"], port["lanes"], port["link_retry"], "fec_bin_8" in port) == (272, 4, 1, False)
    assert port["effective_errors"] > 100 and port["symbol_errors"] == port["crc_errors"] == 0
    (port,) = read(simulation, simulation.inject("bad_module", severity=1).place)
    assert port["symbol_errors"] > 1000


def test_healthy_links_with_retry_have_effective_errors_within_the_vendors_normal_range():
    simulation = site("infiniband-128", 600, link_retry=True, wide_ber=True)
    errors = sum((simulation.step() and simulation.last.rises["effective_errors"]) for _ in range(36))
    assert 0.1 < np.mean(errors > 0) < 0.6
    assert errors.max() / (36 * 600 * 4.25e11) < 1e-12


@pytest.mark.parametrize("fault", ["lossless_drops", "silent_loss"])
def test_loss_makes_its_sender_send_again_whether_or_not_a_port_counts_it(fault):
    simulation = site(retransmissions=True)
    place = ("gpu001", "mlx5_0") if fault == "silent_loss" else ("leaf01", "swp1")
    simulation.inject(fault, *place)
    simulation.step()
    rises, sender = simulation.last.rises, simulation.network.index["gpu001", "mlx5_0"]
    assert np.flatnonzero(rises["retransmissions"] > 10).tolist() == [sender] and rises["ack_timeouts"][sender] > 0
    assert rises["rx_discards"].any() == (fault == "lossless_drops") and not rises["crc_errors"].any()


@pytest.mark.parametrize(("reporting", "stems"), [("hosts", {"gpu0"}), ("switches", {"leaf", "spine"})])
def test_one_side_can_report_alone(reporting, stems):
    assert {each.declaration.device[:-2] for each in site(reporting=reporting).step()} == stems


def test_a_wrong_plan_lacks_some_cables_and_swaps_two():
    simulation = site("rail-128", topology="wrong")
    planned, cabled = set(simulation.plan.links), set(simulation.topology.links)
    assert {end for link in planned - cabled for end in (link.a, link.b)} == simulation.misplanned
    assert len(simulation.misplanned) == 4 and 0.8 < len(planned) / len(cabled) < 0.97


@pytest.mark.parametrize(("topology", "known"), [("discovered", True), ("none", False)])
def test_without_a_plan_devices_may_still_know_their_place(topology, known):
    simulation = site(topology=topology)
    declaration = simulation.step()[0].declaration
    assert simulation.plan is None
    assert [bool(each) for each in (declaration.ports[0].neighbor, declaration.rack, declaration.role)] == [known] * 3


@pytest.mark.parametrize(("clocks", "least", "most"), [("estimated", 1, 2.2), ("wrong", 10, 30)])
def test_the_engine_is_not_handed_a_clocks_true_error(clocks, least, most):
    simulation = site("rail-512", clocks=clocks)
    for _ in range(3):
        errors = [abs(each.time + each.clock_offset - simulation.now) for each in simulation.step()]
    assert least < max(errors) < most


def test_reports_with_every_quirk_are_valid_on_the_wire():
    switches = {name: True for name, field in Quirks.model_fields.items() if field.annotation is bool}
    for report in Simulation("infiniband-128", quirks=Quirks(**switches, refresh_s=30)).step():
        decoded = Decoder(encode_declaration(report.declaration, "agent")).decode(encode_report(report, 1))
        assert decoded.port_values(0) == report.port_values(0)


@pytest.mark.parametrize(
    ("quirks", "reason"),
    [({"link_retry": True}, "needs an infiniband fabric"), ({"refresh_s": 5}, "at least the interval")],
)
def test_a_quirk_that_does_not_fit_is_refused(quirks, reason):
    with pytest.raises(InputError, match=reason):
        site(**quirks)
