"""A port against its like ports, and against its own earlier reading."""

import pytest

from collector.answers.inspect.wording import as_text
from collector.model.samples import Endpoint
from collector.sources.common.readings import PortReading
from tests.fleets import FLEETS
from tests.inspecting import judge, read_output, read_path
from tests.sources.hosts.machines import add_infiniband, only, verdict_of, verdicts_of, write
from tests.sources.hosts.outputs import AOC, IBSTATUS, NDR

FULL, HALF, QUARTER = "400 Gb/sec (4X NDR)", "200 Gb/sec (2X NDR)", "100 Gb/sec (1X NDR)"


def suspects(readings):
    return [position for position, (verdict, _) in enumerate(verdicts_of(readings)) if verdict in ("suspect", "bad")]


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        ([FULL, QUARTER], [1]),
        ([FULL, "200 Gb/sec (4X HDR)", FULL], [1]),
        ([FULL] * 6 + [QUARTER] * 2, [6, 7]),
        ([FULL] * 8 + [HALF] * 2, []),
        ([HALF, HALF, FULL], []),
    ],
)
def test_a_link_that_is_slower_or_narrower_than_its_like(rates, expected):
    text = "".join(IBSTATUS.format(adapter=f"mlx5_{n}", rate=rate) for n, rate in enumerate(rates))
    assert suspects(read_output(text, "saved")) == expected


@pytest.mark.parametrize("case", FLEETS)
def test_an_adapter_is_compared_with_the_same_adapter_of_like_hosts(case):
    hosts, slow = FLEETS[case]
    adapters = [(host, *each) for host, speeds in enumerate(hosts) for each in enumerate(speeds)]
    session = "ops@head:~$ pdsh -a ibstatus\n" + "".join(
        f"gpu{host}: {line}\n"
        for host, adapter, speed in adapters
        for line in IBSTATUS.format(adapter=f"mlx5_{adapter}", rate=f"{speed} Gb/sec (4X NDR)").splitlines()
    )
    # As the tools of a whole subnet name them.
    listed = [
        PortReading(f"mlx5_{n}", f"gpu{host}", {"oper_up": 1, "speed_gbps": speed}) for host, n, speed in adapters
    ]
    for readings in (read_output(session, "saved"), listed):
        assert [adapters[position][:2] for position in suspects(readings)] == slow


def test_an_adapter_of_another_model_is_not_alike(tmp_path):
    for number, (model, rate) in enumerate([("MT4129", FULL), ("MT4129", FULL), ("MT4123", "200 Gb/sec (4X HDR)")]):
        port = write(add_infiniband(tmp_path, f"mlx5_{number}"), {"rate": rate})
        write(port.parent.parent, {"hca_type": model})
    assert suspects(read_path(tmp_path)) == []


@pytest.mark.parametrize(("level", "model", "expected"), [("-7.00", "A", [2]), ("-2.00", "A", []), ("-7.00", "B", [])])
def test_a_port_with_far_less_light_than_its_like(level, model, expected):
    bright, dim = f"{AOC}Vendor PN : A\n", AOC.replace("/ 0.00 dBm", f"/ {level} dBm") + f"Vendor PN : {model}\n"
    assert suspects(read_output(bright * 2 + dim, "saved")) == expected


def to_host(host, link_downs):
    values = {"oper_up": 1, "crc_errors": 0}
    return [
        PortReading(host, f"leaf{n}", values | {"link_downs": count}, neighbor=Endpoint(host, f"mlx5_{n}"))
        for n, count in enumerate(link_downs)
    ]


def test_link_downs_that_a_hosts_cables_share_are_its_reboots():
    often, seldom = to_host("gpu1", [11, 40, 12, 41, 11, 39, 11, 40]), to_host("gpu2", [3, 3, 3, 40, 3, 3, 38, 3])
    assert suspects(often + seldom) == [11, 14]
    assert suspects(to_host("gpu3", [0, 50, 0, 50, 0, 50, 0, 0])) == [1, 3, 5]


def test_many_ports_are_listed_worst_first_and_the_good_ones_counted():
    readings = [each for host in range(5) for each in to_host(f"gpu{host}", [0] * 4)]
    readings[1].values["oper_up"] = readings[2].values["oper_up"] = 0
    readings[5].values["crc_errors"], readings[9].values["crc_errors"] = 2, 900
    readings[19].alarms.append("the module raises an alarm")
    lines = as_text(judge(readings)).splitlines()
    assert [line.split(" (")[0] for line in lines if " (to " in line] == [
        *("leaf3 port gpu4", "leaf1 port gpu2", "leaf1 port gpu1", "leaf1 port gpu0", "leaf2 port gpu0")
    ]
    assert lines[-3].startswith("20 ports: 1 bad, 4 suspect, 15 ok")


def statistics(crc_errors, received=1000, paused_us=0):
    counters = {"rx_bytes_phy": received, "rx_crc_errors_phy": crc_errors, "rx_prio3_pause_duration": paused_us}
    return "NIC statistics:\n" + "".join(f" {name}: {count}\n" for name, count in counters.items())


def twice(first, second, between=""):
    return f"$ ethtool -S eth1\n{first}{between}$ ethtool -S eth1\n{second}"


def slept(first, second):
    return f"$ ethtool -S eth1; sleep 2m; ethtool -S eth1\n{first}{second}"


@pytest.mark.parametrize(
    ("text", "verdict", "reason"),
    [
        (twice(statistics(7), statistics(5007)), "bad", "crc_errors rose by 5,000 between two readings"),
        (twice(statistics(7), statistics(8)), "suspect", "crc_errors rose by 1 "),
        (twice(statistics(7), statistics(7)), "suspect", "only seconds apart"),
        (twice(statistics(7), statistics(7, received=9000)), "ok", "these are old"),
        (twice(statistics(7), statistics(0)), "unknown", "crc_errors fell"),
        (twice(statistics(0), statistics(50)) + "$ ethtool -S eth1\n" + statistics(50, 9000), "bad", "rose by 50"),
        (slept(statistics(7), statistics(7)), "ok", "2 min apart"),
        (slept(statistics(0), statistics(0, paused_us=108_000_000)), "suspect", "paused for 90%"),
        (
            "Mon Mar  2 09:00:00 UTC 2026\n" + twice(statistics(7), statistics(7, 9000), "2026-03-02T09:00:05Z\n"),
            "suspect",
            "only seconds apart",
        ),
        ("GPU 0: H100\nLink 0: CRC Errors: 1\nGPU 0: H100\nLink 0: CRC Errors: 301\n", "bad", "rose by 300"),
        (
            f"$ mlxlink -d mlx5_0\n{NDR}$ mlxlink -d mlx5_0\n"
            + NDR.replace("6000.0", "6001.0").replace("7000,", "300007000,"),
            "bad",
            "pre-FEC BER was 2.4e-05 between two readings 60 s apart",
        ),
    ],
)
def test_a_second_reading_is_set_against_the_first(text, verdict, reason):
    given, reasons = verdict_of(only(text))
    assert given == verdict and reason in reasons


def test_neither_another_tool_nor_another_host_gives_a_second_reading():
    fec = "FEC parameters for eth1:\nActive FEC encoding: RS\n  corrected_bits: 90\n"
    assert only(f"$ ethtool -S eth1\nrx_corrected_bits_phy: 5\n$ ethtool -I --show-fec eth1\n{fec}").rises == {}
    session = "".join(f"ops@node{n}:~$ nvidia-smi nvlink -e\nGPU 0: H100\nLink 0: CRC Errors: {n}\n" for n in (0, 90))
    assert [(each.device, each.rises) for each in read_output(session, "")] == [("node0 gpu0", {}), ("node90 gpu0", {})]
