"""Every value at /metrics for a hand-set fabric: a leaf, two hosts, and one link with a high BER.

After an intended change, refresh scrape.txt and read its diff:

    REFRESH_GOLDEN=1 pytest tests/api/metrics/test_golden_scrape.py
"""

import os
import re
from pathlib import Path

import pytest

from collector.model.catalogue import Role
from collector.model.samples import Column, Declaration, Endpoint, Port, Report
from tests.api.metrics.scraping import by_port, samples
from tests.harness import Clock, Collector

GOLDEN = Path(__file__).with_name("scrape.txt")
START, INTERVAL_S, SAMPLES = 1_800_000_000.0, 10, 40
# These follow the machine, its speed or the release.
UNPINNED = re.compile("fabricwatch_(process_|round_seconds|report_latency_|component_up|build_info)")
GOOD, BAD = Endpoint("leaf01", "swp1"), Endpoint("leaf01", "swp2")
CABLES = {GOOD: Endpoint("gpu001", "mlx5_0"), BAD: Endpoint("gpu002", "mlx5_0")}
LINE_RATE = 425e9


def reading(end, seconds):
    ber = 1e-4 if end == BAD else 1e-8
    sent, received = (20e9, 10e9) if end.device == "leaf01" else (10e9, 20e9)
    levels = {"admin_up": 1, "oper_up": 1, "speed_gbps": 400, "module_temp_c": 45, "rtt_us": 8}
    levels |= {"tx_power_dbm": 1.5, "rx_power_dbm": -2.25}
    rates = {"tx_bytes": sent, "rx_bytes": received, "tx_packets": sent / 4000, "rx_packets": received / 4000}
    rates |= {"fec_corrected_bits": ber * LINE_RATE, "fec_corrected_codewords": ber * LINE_RATE * 0.8}
    rates |= {"ecn_marked_packets": 500, "pfc_rx_pause_us_p3": 1000, "pfc_tx_pause_us_p3": 1000}
    rates |= dict.fromkeys(("crc_errors", "fec_uncorrectable_codewords", "link_downs", "tx_discards"), 0)
    return levels | {name: 7000 + round(rate * seconds) for name, rate in rates.items()}


def declarations():
    columns = tuple(map(Column, reading(GOOD, 0)))
    peers = CABLES | {far: near for near, far in CABLES.items()}
    for device, role in (("leaf01", Role.LEAF), ("gpu001", Role.HOST), ("gpu002", Role.HOST)):
        ends = [end for end in peers if end.device == device]
        ports = tuple(Port(end.port, peers[end], f"SN-{device}-{end.port}") for end in ends)
        yield Declaration(device, ports, columns, fabric="east", role=role, rack="r01")


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    devices = list(declarations())
    with Collector(tmp_path_factory.mktemp("data"), clock=Clock(START)) as collector:
        for seconds in range(0, SAMPLES * INTERVAL_S, INTERVAL_S):
            reports = []
            for each in devices:
                values = [reading(Endpoint(each.device, port.name), seconds) for port in each.ports]
                reports.append(Report.from_values(each, START + seconds, values))
            collector.feed(reports, START + seconds)
        yield collector


def line(sample):
    labels = ",".join(f'{name}="{value}"' for name, value in sorted(sample.labels.items()))
    # The last digits of a float32 may differ between processors.
    value = int(sample.value) if float(sample.value).is_integer() else f"{sample.value:.4g}"
    return f"{sample.name}{{{labels}}} {value}"


def test_every_value_is_the_pinned_one(collector):
    lines = sorted(line(sample) for sample in samples(collector) if not UNPINNED.match(sample.name))
    if os.environ.get("REFRESH_GOLDEN"):
        GOLDEN.write_text("\n".join(lines) + "\n")
    assert lines == GOLDEN.read_text().splitlines()


def test_the_main_values_are_those_worked_out_from_the_readings(collector):
    """A refresh cannot make these wrong."""
    ber, health = by_port(collector, "pre_fec_ber_ratio"), by_port(collector, "health")
    assert (ber[GOOD], ber[BAD]) == pytest.approx((1e-8, 1e-4), rel=1e-3)
    assert health == {GOOD: 0, CABLES[GOOD]: 0, BAD: 1, CABLES[BAD]: 1}
    assert by_port(collector, "tx_utilization_ratio")[GOOD] == pytest.approx(20e9 * 8 / 400e9, rel=0.01)
    assert by_port(collector, "rx_pause_ratio")[GOOD] == pytest.approx(1000 / 1e6, rel=1e-3)
    assert by_port(collector, "ecn_marked_packets_total")[GOOD] == 500 * INTERVAL_S * (SAMPLES - 1)
