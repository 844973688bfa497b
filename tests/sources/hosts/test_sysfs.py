import pytest

from collector.model.samples import Column
from collector.sources.hosts.sysfs import find_nics, read_nic
from tests.sources.hosts.machines import add_infiniband, add_netdev, add_roce, verdict_of, write


def read(root):
    return {nic.name: read_nic(nic, with_other_errors=True) for nic in find_nics(root)}


def test_words_become_exact_bytes_and_an_unreadable_counter_is_absent(tmp_path):
    add_infiniband(tmp_path, port_rcv_data=2**60 + 1, symbol_error="N/A (no PMA)")
    assert read(tmp_path)["mlx5_0"].values == {
        **{"admin_up": 1, "oper_up": 1, "speed_gbps": 400, "rx_bytes": 2**62 + 4, "crc_errors": 0, "link_downs": 0},
        **{"infiniband": 1, "lanes": 4, "subnet_active": 1},
    }


def test_a_counter_at_its_top_is_saturated_and_not_healthy(tmp_path):
    add_infiniband(tmp_path, port_xmit_wait=2**32 - 1, port_rcv_data=2**32 - 1, port_xmit_discards=70_000)
    reading = read(tmp_path)["mlx5_0"]
    assert reading.saturated == {"xmit_wait_ticks", "rx_bytes"}
    assert reading.columns["link_downs"] == Column("link_downs", 8, True)
    assert reading.columns["tx_discards"] == Column("tx_discards", 64, False)
    assert verdict_of(reading)[0] == "unknown"


@pytest.mark.parametrize(("plain", "expected"), [(5, 20), ("N/A (no PMA)", 36), (2**32 - 1, 36)])
def test_the_extended_counter_stands_in_only_for_one_that_says_nothing(tmp_path, plain, expected):
    write(add_infiniband(tmp_path, port_rcv_data=plain), {"counters_ext/port_rcv_data_64": 9})
    assert read(tmp_path)["mlx5_0"].values["rx_bytes"] == expected


def test_a_netdev_and_its_rdma_device_are_one_port(tmp_path):
    write(add_roce(tmp_path, port_rcv_data=100), {"hw_counters/np_cnp_sent": 3, "hw_counters/lifespan": 12})
    write(add_infiniband(tmp_path, "bnxt_re0"), {"link_layer": "Ethernet", "gid_attrs/ndevs/0": "eth1"})
    write(tmp_path / "class/infiniband/bnxt_re0/ports/1", {"hw_counters/tx_cnp_pkts": 4})
    add_netdev(tmp_path, "eth1")
    add_netdev(tmp_path, "eno1")
    ports = read(tmp_path)
    assert list(ports) == ["bnxt_re0", "mlx5_0", "eno1"]
    assert [ports[name].values.get("cnp_sent") for name in ports] == [4, 3, None]
    assert [ports[name].values["rx_bytes"] for name in ports] == [0, 400, 7]
    assert ports["mlx5_0"].values["link_downs"] == 1


def test_only_physical_ports_count(tmp_path):
    add_infiniband(tmp_path, "mlx4_0")
    add_infiniband(tmp_path, "mlx4_0", port=2)
    write(add_infiniband(tmp_path, "mlx5_9").parent.parent, {"device/physfn": ""})
    add_netdev(tmp_path, "ib0", type=32)
    add_netdev(tmp_path, "eth0r0", phys_port_name="pf0vf0")
    write(tmp_path / "class/net", {"lo/type": 772, "veth1/type": 1, "bonding_masters": ""})
    assert list(read(tmp_path)) == ["mlx4_0", "mlx4_0/2"]


def test_a_down_link_has_no_speed_and_only_an_operator_makes_it_admin_down(tmp_path):
    down = {"state": "1: DOWN", "phys_state": "3: Disabled"}
    write(add_infiniband(tmp_path, "mlx5_1"), down)
    write(add_roce(tmp_path), down)
    add_netdev(tmp_path, "eth0", operstate="down", speed=-1)
    ports = read(tmp_path)
    states = [(each.values["admin_up"], each.values["oper_up"], "speed_gbps" in each.values) for each in ports.values()]
    assert states == [(1, 0, False), (0, 0, False)]
    assert [verdict_of(each)[0] for each in ports.values()] == ["suspect", "unknown"]


@pytest.mark.parametrize("state", ["2: INIT", "3: ARMED"])
def test_a_port_without_a_subnet_manager_has_a_good_link(tmp_path, state):
    write(add_infiniband(tmp_path), {"state": state})
    reading = read(tmp_path)["mlx5_0"]
    assert (reading.values["oper_up"], reading.values["subnet_active"]) == (1, 0)
    verdict, reasons = verdict_of(reading)
    assert verdict == "suspect" and "no subnet manager" in reasons and "is down" not in reasons


@pytest.mark.parametrize(("rate", "lanes"), [("100 Gb/sec (2X HDR)", 2), ("100 Gb/sec (4X EDR)", None)])
def test_roce_gives_its_lanes_only_where_they_cannot_be_made_up(tmp_path, rate, lanes):
    write(add_roce(tmp_path), {"rate": rate})
    assert read(tmp_path)["mlx5_0"].values.get("lanes") == lanes


def test_rxe_gives_packets_and_sequence_errors_but_not_the_retries_of_a_healthy_link(tmp_path):
    counters = {"sent_pkts": 9, "rcvd_pkts": 8, "rcvd_seq_err": 2, "out_of_seq_request": 3, "completer_retry_err": 70}
    files = {"state": "4: ACTIVE"} | {f"hw_counters/{name}": count for name, count in counters.items()}
    write(tmp_path / "class/infiniband/rxe0/ports/1", files)
    assert read(tmp_path)["rxe0"].values == {
        **{"oper_up": 1, "tx_packets": 9, "rx_packets": 8, "packet_seq_errors": 2, "out_of_sequence": 3}
    }


def test_efa_gives_traffic_in_bytes_and_retransmissions_but_cannot_vouch_for_its_link(tmp_path):
    counters = {"rx_bytes": 1200, "tx_pkts": 3, "rx_drops": 4, "retrans_pkts": 50, "retrans_timeout_events": 6}
    files = {"state": "4: ACTIVE", "link_layer": "Unknown"} | {f"hw_counters/{name}": n for name, n in counters.items()}
    write(tmp_path / "class/infiniband/efa_0/ports/1", files)
    reading = read(tmp_path)["efa_0"]
    assert reading.values == {
        **{"oper_up": 1, "rx_bytes": 1200, "tx_packets": 3, "rx_discards": 4, "retransmissions": 50, "ack_timeouts": 6}
    }
    assert verdict_of(reading)[0] == "unknown"
