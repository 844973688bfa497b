import math
from dataclasses import replace

import pytest

from collector.engine.ports.stage import PortStage
from collector.model.samples import Column, Declaration, Port, Report
from collector.model.updates import SIGNAL

START = 1_800_000_000.0
CODEWORDS = 781_250_000  # in 10 s at 400G
UP = {"speed_gbps": 400, "oper_up": 1}


def report(values, time, **fields):
    declaration = Declaration("leaf", (Port("swp1"),), tuple(map(Column, values)), **fields)
    return Report.from_values(
        declaration, START + time, [{name: each for name, each in values.items() if each is not None}]
    )


def last_signal(name, *reports, stage=None):
    stage = stage or PortStage([])
    updates = [update for each in reports for update in stage.step([each], each.time)]
    return float(updates[-1].summary[SIGNAL[name], 0])


def after(name, rises, seconds=10, levels=UP):
    return last_signal(name, report(levels | dict.fromkeys(rises, 0), 0), report(levels | rises, seconds))


@pytest.mark.parametrize(
    "rises",
    [
        {"fec_corrected_bits": 425_000_000, "fec_corrected_symbols": 1, "fec_corrected_codewords": 1},
        {"fec_corrected_bits_lane0": 400_000_000, "fec_corrected_bits_lane1": 25_000_000},
        {"fec_corrected_symbols": 425_000_000, "fec_corrected_codewords": 1},
        {"fec_bin_1": 225_000_000, "fec_bin_2_3": 100_000_000},
        {"fec_corrected_codewords": round(CODEWORDS * -math.expm1(-5440e-4))},
        {"fec_corrected_bits": 0, "fec_corrected_symbols": 425_000_000},
    ],
)
def test_ber_comes_from_the_best_counter_and_the_line_rate(rises):
    assert after("pre_fec_ber", rises) == pytest.approx(1e-4, rel=1e-4)


def test_without_a_speed_the_histogram_gives_the_bits():
    rises = {"fec_bin_0": CODEWORDS - 425_000, "fec_bin_1": 425_000}
    assert after("pre_fec_ber", rises, levels={}) == pytest.approx(1e-7, rel=1e-4)


def test_a_late_poll_is_divided_by_the_time_that_it_took():
    assert after("paused", {"pfc_rx_pause_us_p3": 900_000}, seconds=3) == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("pre_fec_ber", {"pre_fec_ber": 15e-255}),
        ("pre_fec_ber", {"pre_fec_ber": -1}),
        ("pre_fec_ber", {"pre_fec_ber": 0.1, "oper_up": 0}),
        ("rx_power_dbm", {"rx_power_dbm": -40}),
    ],
)
def test_floors_and_placeholders_are_not_measurements(name, values):
    assert math.isnan(last_signal(name, report(values, 0)))


def test_one_unreadable_counter_costs_only_itself():
    reports = [report(UP | {"crc_errors": None, "tx_bytes": 250 * 10**9 * step}, 10 * step) for step in (0, 1)]
    assert last_signal("tx_utilization", *reports) == 0.5
    assert math.isnan(last_signal("error_rate", *reports))


def test_a_missing_value_stands_briefly_and_then_is_unknown():
    reports = [report({"pre_fec_ber": None if step else 1e-6}, 10 * step) for step in range(4)]
    assert last_signal("pre_fec_ber", *reports[:2]) == pytest.approx(1e-6)
    assert math.isnan(last_signal("pre_fec_ber", *reports))


def test_a_new_declaration_keeps_the_counters_and_a_new_boot_id_does_not():
    first, wider = report(UP | {"crc_errors": 5}, 0), UP | {"tx_bytes": 0, "crc_errors": 25}
    assert last_signal("error_rate", first, report(wider, 10)) == 2
    assert math.isnan(last_signal("error_rate", first, report(wider, 10, boot_id="again")))


def test_repeated_and_late_reports_are_counted_and_left_out():
    stage = PortStage([])
    list(stage.step([report({"crc_errors": 1}, time) for time in (0, 10, 10, 5, 20)], START + 20))
    assert stage.tally == {"port_samples": 3, "repeated": 1, "out_of_order": 1}


def test_a_device_whose_clock_is_set_back_carries_on():
    stage = PortStage([])
    ahead = replace(report({"crc_errors": 0}, 3600), clock_offset=-3600)
    list(stage.step([ahead], START))
    assert last_signal("error_rate", report({"crc_errors": 10}, 10), report({"crc_errors": 30}, 20), stage=stage) == 2
