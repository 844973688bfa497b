import math

import pytest

from tests.engine.ports.probe import Probe

ALL_EIGHT = [f"pfc_{way}_frames_p{priority}" for way in ("rx", "tx") for priority in range(8)]


def test_link_wide_pause_is_a_pause_of_no_one_priority():
    port = Probe("pause_rx_us", "pause_tx_us", "pfc_rx_pause_us_p3").step(pause_rx_us=9_000_000, pfc_rx_pause_us_p3=10)
    assert (port["paused"], port["pausing"], port["has_paused"]) == (pytest.approx(0.9), 0, 1)
    assert math.isnan(port["pause_priority"])


def test_only_a_priority_that_has_paused_is_lossless():
    port = Probe(*ALL_EIGHT, "rx_discards", "rx_discards_p0", "rx_discards_p3")
    port.step(rx_discards=50, rx_discards_p0=50)
    assert (port["discards"], port["has_paused"]) == (0, 0)
    port.step(pfc_tx_frames_p3=4).step(rx_discards=60, rx_discards_p0=50, rx_discards_p3=7)
    assert (port["discards"], port["lossless_discards"], port["discards_are_lossless"]) == (7, 7, 1)


def test_a_total_is_known_for_one():
    port = Probe(*ALL_EIGHT, "rx_discards").step(pfc_tx_frames_p3=4, rx_discards=9)
    assert (port["discards"], port["discards_are_lossless"], port["has_paused"]) == (9, 0, 1)
    assert math.isnan(port["lossless_discards"])


def test_a_device_s_own_count_of_lossless_discards_outranks_its_total():
    port = Probe("rx_discards", "lossless_discards").step(rx_discards=90, lossless_discards=20)
    assert (port["discards"], port["discard_rate"], port["discards_are_lossless"]) == (20, 2, 1)


def test_counters_of_a_link_that_is_down_are_not_believed():
    rises = {"pfc_rx_pause_us_p3": 10_000_000, "pfc_tx_frames_p3": 200_000, "rx_discards": 5, "ack_timeouts": 3}
    port = Probe(*rises).step(oper_up=0, **rises)
    assert [port[name] for name in ("paused", "pausing", "discard_rate", "retransmit_rate", "has_paused")] == [0] * 5


def test_one_loss_in_several_counters_is_one_retransmission_and_reordering_is_none():
    rises = {"ack_timeouts": 10, "packet_seq_errors": 30, "out_of_sequence": 900, "probes_sent": 5, "probes_lost": 2}
    port = Probe(*rises).step(**rises)
    assert (port["retransmit_rate"], port["timeout_rate"], port["probes_sent"], port["probes_lost"]) == (3, 1, 5, 2)
