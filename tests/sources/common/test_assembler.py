import numpy as np
import pytest

from collector.model.errors import InputError
from collector.model.lateness import FORGET_PORT_AFTER_S
from collector.model.samples import MAX_PORTS_PER_DEVICE, Column, Declaration, Endpoint, Port
from collector.sources.common.assembler import Assembler, split_into_reports

BYTES, BER = Column("rx_bytes"), Column("pre_fec_ber")


@pytest.fixture
def assembler():
    return Assembler(Declaration("", (), (), 30, "east"))


def read(report):
    return {port.name: report.port_values(row) for row, port in enumerate(report.declaration.ports)}


def test_values_become_one_report_for_each_device_that_has_new_ones(assembler):
    series = [assembler.series(*at) for at in (("a", "p10", BYTES), ("a", "p2", BER), ("b", "p1", BYTES))]
    assembler.put(np.array(series), np.array([5.0, 1e-9, 7.0]), np.array([100.0, 101.0, 102.0]))
    first, second = assembler.reports()
    assert (first.time, first.declaration.fabric, second.declaration.device) == (101, "east", "b")
    assert list(read(first).items()) == [("p2", {"pre_fec_ber": 1e-9}), ("p10", {"rx_bytes": 5})]
    assert first.read_times[1, 0] == 100 and second.read_times is None

    assembler.put_one(series[0], 2**63 + 5, 130)
    (again,) = assembler.reports()
    assert again.declaration is first.declaration
    assert read(again) == {"p2": {}, "p10": {"rx_bytes": 2**63 + 5}}
    assert assembler.reports() == []


@pytest.mark.parametrize("value", [np.nan, np.inf, -1.0, 2.0**64])
def test_what_no_counter_can_hold_is_not_reported(assembler, value):
    series = assembler.series("a", "p1", BYTES)
    assembler.put(np.array([series]), np.array([value]), 100)
    assembler.put_one(series, value, 100)
    assert assembler.reports() == []


def test_the_best_rank_gives_a_counter_and_no_other_stands_in_for_it(assembler):
    worse, better = (assembler.series("a", "p1", BYTES, rank) for rank in (1, 0))
    assembler.put(np.array([worse, better]), np.array([9, 4], np.uint64), 100)
    assert read(*assembler.reports()) == {"p1": {"rx_bytes": 4}}
    assembler.put_one(worse, 10, 130)
    assert assembler.reports() == []


def test_parts_add_up_only_when_all_were_read(assembler):
    marks = Column("ecn_marked_packets")
    queues = [assembler.series("a", "p1", marks, part=queue) for queue in "34"]
    alone = assembler.series("a", "p2", marks)
    assembler.put(np.array([*queues, alone]), np.array([1.0, 2.0, 5.0]), 100)
    assert read(*assembler.reports()) == {"p1": {marks.name: 3}, "p2": {marks.name: 5}}
    assembler.put(np.array([queues[0], alone]), np.array([2.0, 6.0]), 130)
    assert read(*assembler.reports()) == {"p1": {}, "p2": {marks.name: 6}}


def test_a_port_without_values_leaves_after_an_hour_and_returns_with_one(assembler):
    stays, leaves = (assembler.series("a", port, BYTES) for port in ("p1", "p2"))
    assembler.describe_port("a", "p2", neighbor=Endpoint("b", "p9"))
    assembler.put(np.array([stays, leaves]), np.zeros(2), 100)
    for time, ports in ((100, ["p1", "p2"]), (3000, ["p1", "p2"]), (200 + FORGET_PORT_AFTER_S, ["p1"])):
        assembler.put_one(stays, 1, time)
        assert list(read(*assembler.reports())) == ports
    assembler.put_one(leaves, 1, 4000)
    assert assembler.reports()[0].declaration.ports[1].neighbor == ("b", "p9")


def test_a_device_past_the_limit_of_ports_is_refused(assembler):
    with pytest.raises(InputError, match="limit of 2,048 ports"):
        for port in range(MAX_PORTS_PER_DEVICE + 1):
            assembler.series("a", str(port), BYTES)


def test_devices_that_are_assembled_together_keep_their_own_order_times_and_ports(assembler):
    places = [("a", "p1"), ("a", "p2"), ("small", "p1"), ("b", "p1"), ("b", "p2")]
    series = np.array([assembler.series(*place, BYTES) for place in places])
    assembler.put(series, np.arange(5.0), 100)
    assembler.reports()
    late = 200 + FORGET_PORT_AFTER_S
    assembler.put(series[1:], np.arange(11.0, 15.0), np.array([late, late + 1, 130, late + 2]))
    assert [(report.declaration.device, report.time, read(report)) for report in assembler.reports()] == [
        ("a", late, {"p2": {"rx_bytes": 11}}),
        ("small", late + 1, {"p1": {"rx_bytes": 12}}),
        ("b", late + 2, {"p1": {"rx_bytes": 13}, "p2": {"rx_bytes": 14}}),
    ]


def test_a_report_does_not_keep_a_large_poll_in_memory():
    declarations = [Declaration(str(number), (Port("1"),) * 64, (BYTES,)) for number in range(200)]
    values, present, times = np.zeros((12_800, 1), np.uint64), np.zeros((12_800, 1), bool), np.arange(12_800.0)[:, None]
    report = split_into_reports(declarations, values, present, times)[0]
    assert [each.base for each in (report.values, report.present, report.read_times)] == [None] * 3
