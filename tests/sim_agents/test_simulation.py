from collections import Counter

import numpy as np
import pytest

from collector.model.errors import InputError
from collector.wire.codec import Decoder, encode_declaration, encode_report
from sim_agents.simulation import Simulation


def run(simulation, steps):
    return [report for _ in range(steps) for report in simulation.step()]


def test_the_seed_decides_every_value():
    first, again, other = ([each.values.tobytes() for each in run(Simulation("small", seed=n), 5)] for n in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("fabric", ["small", "infiniband-128", "nvl72-144"])
def test_reports_are_valid_on_the_wire(fabric):
    for report in Simulation(fabric).step():
        decoded = Decoder(encode_declaration(report.declaration, "agent")).decode(encode_report(report, 1))
        assert decoded.declaration == report.declaration
        assert decoded.port_values(0) == report.port_values(0)


def test_without_nuisances_counters_only_rise_and_declarations_are_reused():
    simulation = Simulation("small", nuisances=False)
    for before, after in zip(simulation.step(), simulation.step(), strict=True):
        assert after.declaration is before.declaration
        assert after.time - before.time == 10
        counters = [column.width > 0 for column in after.declaration.columns]
        assert (after.values[:, counters] >= before.values[:, counters]).all()


def test_the_histogram_adds_up_to_the_line_rate_and_to_the_other_counters():
    values = Simulation("small", nuisances=False).step()[0].port_values(0)
    bins = np.array([values[f"fec_bin_{bad}"] for bad in range(16)])
    assert bins.sum() == 78_125_000 * 10
    assert bins[1:].sum() == values["fec_corrected_codewords"]
    assert bins @ np.arange(16) == pytest.approx(values["fec_corrected_bits"], abs=2)


def test_real_counters_misbehave():
    simulation, seen, last = Simulation("small", interval_s=60), Counter(), {}
    for report in run(simulation, 400):
        device, column = report.declaration.device, [each.name for each in report.declaration.columns].index("rx_bytes")
        received = report.values[:, column]
        seen["huge"] += received.max() > 2**63
        seen["skewed"] += abs(report.clock_offset) > 3000
        seen["out of step"] += round(report.time + report.clock_offset - simulation.start) % 60 != 0
        if device in last:
            gap, fallen = round(report.time - last[device][0]), (received < last[device][1]).sum()
            seen.update({"repeated": gap == 0, "lost": gap == 120, "zero read": fallen == 1, "cleared": fallen > 1})
        last[device] = report.time, received
    assert len(+seen) == 7, seen


def test_an_empty_cage_is_down_dark_and_uncabled():
    leaf = next(report for report in Simulation("small").step() if report.declaration.device == "leaf01")
    cage = leaf.port_values(-1)
    assert (cage["oper_up"], cage["rx_power_dbm"], leaf.declaration.ports[-1].neighbor) == (0, -40, None)


def test_infiniband_waits_for_credits_and_its_error_counters_stick():
    simulation = Simulation("infiniband-128", nuisances=False)
    simulation.inject("stuck_nic", "gpu002", "mlx5_0")
    simulation.inject("dirty_connector", "leaf01", "swp5", severity=1)
    leaf = [report for report in run(simulation, 60) if report.declaration.device == "leaf01"][-1]
    assert not any(column.name.startswith(("pfc", "ecn")) for column in leaf.declaration.columns)
    assert leaf.port_values(1)["xmit_wait_ticks"] * 4e-9 == pytest.approx(600, rel=0.02)
    assert leaf.port_values(4)["symbol_errors"] == 65535


def test_devices_can_report_fewer_counters():
    names = Simulation("small", without=["pause_time", "histogram", "corrected_bits"], priority=5).column_names
    assert not [name for name in names if "pause_us" in name or "fec_bin" in name or "corrected_bits" in name]
    assert {"pfc_rx_frames_p5", "fec_corrected_codewords"} < set(names)


def test_a_fault_ends_when_its_time_is_up():
    simulation = Simulation("small", nuisances=False)
    simulation.inject("silent_agent", after_s=10, for_s=20)
    assert [len(simulation.step()) for _ in range(4)] == [14, 13, 13, 14]
    assert simulation.faults == []


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("stuck_nick",), "did you mean stuck_nic"),
        (("stuck_nic", "gpu1"), "no device 'gpu1'; its names are like gpu001, leaf01, spine01"),
        (("stuck_nic", "gpu001", "eth0"), "its ports are mlx5_0 to mlx5_3"),
        (("stuck_nic", "leaf01"), "needs a NIC, and there is none at leaf01"),
        (("stuck_nic", None, "mlx5_0"), "needs a device"),
        (("bad_nvlink",), "none at small"),
    ],
)
def test_a_fault_that_cannot_be_placed_is_refused_with_the_reason(arguments, reason):
    with pytest.raises(InputError, match=reason):
        Simulation("small").inject(*arguments)
