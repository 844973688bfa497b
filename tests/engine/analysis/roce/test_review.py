import pytest

from tests.facts import warm_with_facts
from tests.inspecting import faults_in, inspect_files
from tests.roce_outputs import NETDEVS, cabled, config_db, dcb, dcb_json, fleet, lldpctl, mlnx_qos

CLASS = "NCCL_IB_TC=106\n"


def host(traffic_class=CLASS, tool=mlnx_qos, more="", **qos):
    return f"{traffic_class}{NETDEVS}{tool(**qos)}$ cat notes\n{more}"


def ecn(*off):
    paths = (f"/sys/class/net/ens0/ecn/roce_rp/enable/{each}:{int(each not in off)}\n" for each in range(8))
    return "".join(paths)


def pause(state):
    return f"Pause parameters for ens0:\nAutonegotiate:\toff\nRX:\t\t{state}\nTX:\t\t{state}\n"


def fec(mode):
    return f"FEC parameters for ens0:\nConfigured FEC encodings: {mode}\nActive FEC encoding: {mode}\n"


def forced(value, nic=0):
    return f"/sys/class/infiniband/mlx5_{nic}/tc/1/traffic_class:Global tclass={value}\n"


def only_fault(reply):
    (fault,) = reply["faults"]
    return fault["cause"], fault["device"], fault["port"]


@pytest.mark.parametrize("tool", [mlnx_qos, dcb, dcb_json])
@pytest.mark.parametrize(
    ("odd", "cause", "commands"),
    [
        ({"trust": "pcp"}, "trust", ["mlnx_qos -i ens0 --trust dscp"]),
        ({"pfc": ()}, "pfc", ["dcb pfc set dev ens0 prio-pfc all:off 3:on"]),
        ({"pfc": (4,)}, "pfc", ["all:off 3:on"]),
        ({"moved": {26: 0}}, "traffic_class", ["dcb app replace dev ens0 dscp-prio 26:3"]),
        ({"trust": "pcp", "pfc": ()}, "trust", ["--trust dscp", "all:off 3:on"]),
    ],
)
def test_an_adapter_unlike_the_others_is_one_fault_from_any_tool(tmp_path, tool, odd, cause, commands):
    files = fleet(host(), gpu2=host(tool=tool, **odd)) | {"leaf0/config_db.json": config_db()}
    reply = inspect_files(tmp_path, files, topology=cabled(4))
    assert only_fault(reply) == (cause, "gpu2", "mlx5_0")
    assert all(command in reply["faults"][0]["action"] for command in commands)


@pytest.mark.parametrize(
    ("usual", "odd", "cause", "port", "command"),
    [
        (host(), host("NCCL_IB_TC=160\n"), "traffic_class", None, "NCCL_IB_TC=106"),
        (host(), host("NCCL_DEBUG=WARN\n"), "traffic_class", None, "NCCL_IB_TC=106"),
        (host(more=forced(106)), host(more=forced(0)), "traffic_class", "mlx5_0", "echo 106 > /sys/class/infiniband/"),
        (*(f"$ cma_roce_tos -d mlx5_0\n{each}" for each in (106, 0)), "traffic_class", "mlx5_0", "-d mlx5_0 -t 106"),
        (host(more=ecn()), host(more=ecn(3)), "ecn", "mlx5_0", "/sys/class/net/ens0/ecn/roce_rp/enable/3"),
        (host(more=pause("off")), host(pfc=(), more=pause("on")), "pfc", "mlx5_0", "rx off tx off`, then run `dcb"),
        (host(more=fec("RS")), host(more=fec("BaseR")), "fec", "mlx5_0", "ethtool --set-fec ens0 encoding rs"),
    ],
)
def test_each_setting_that_differs_comes_with_its_command(tmp_path, usual, odd, cause, port, command):
    reply = inspect_files(tmp_path, fleet(usual, gpu1=odd))
    assert only_fault(reply) == (cause, "gpu1", port)
    assert command in reply["faults"][0]["action"]


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        pytest.param(*[host(trust="pcp", pfc=())] * 2, id="PFC off everywhere"),
        pytest.param(*[host("NCCL_IB_TC=162\n", pfc=(5,))] * 2, id="priority 5"),
        pytest.param(*[host("NCCL_DEBUG=WARN\n")] * 2, id="jobs set the class"),
        pytest.param(*[host(CLASS + "NCCL_IB_SL=3\n", trust="pcp")] * 2, id="PCP with a service level"),
        pytest.param(*[host("NCCL_IB_HCA=mlx5_1\n" + CLASS, pfc=(4,))] * 2, id="a storage adapter"),
        pytest.param(host(), host("NCCL_IB_TC=104\n"), id="other ECN bits"),
        pytest.param(host(), host(moved={48: 7}), id="another DSCP"),
        pytest.param(host(more=ecn()), host(more=ecn(0)), id="ECN of another priority"),
        pytest.param(
            *(host(each, more=forced(106) + forced(106, 1)) for each in (CLASS, "NCCL_IB_TC=0\n")),
            id="an overruled class",
        ),
    ],
)
def test_what_does_not_touch_the_lossless_class_raises_nothing(tmp_path, usual, odd):
    assert faults_in(inspect_files(tmp_path, fleet(usual, gpu1=odd))) == []


@pytest.mark.parametrize("hosts", [1, 4])
@pytest.mark.parametrize(
    ("saved", "cause", "said"),
    [
        (host("NCCL_IB_TC=160\n"), "traffic_class", "DSCP 40 in priority 5, without PFC"),
        (host(trust="pcp"), "trust", "DSCP 26"),
    ],
)
def test_a_class_that_misses_the_lossless_priority_needs_no_other_host(tmp_path, hosts, saved, cause, said):
    (fault,) = inspect_files(tmp_path, fleet(saved, hosts))["faults"]
    assert (fault["cause"], fault["evidence"]["devices"]) == (cause, hosts)
    assert said in fault["summary"]


@pytest.mark.parametrize(
    ("hosts", "leaves", "blamed", "command"),
    [
        (
            1,
            [config_db(lossless=(3,))],
            ("traffic_class", "gpu0", "mlx5_0"),
            "dscp-prio 3:3`, then set `NCCL_IB_TC=14`",
        ),
        (8, [config_db(), config_db(lossless=(3,))], ("traffic_class", "leaf1", "Ethernet0"), "|MAP' 26 3"),
        (4, [config_db(pfc={"Ethernet8": ""})], ("pfc", "leaf0", "Ethernet8"), "pfc priority Ethernet8 3 on"),
        (2, [config_db(2, pfc={"Ethernet8": "4"})], ("pfc", "leaf0", "Ethernet8"), "pfc priority Ethernet8 3 on"),
        (8, [config_db(), config_db(marked=(1,))], ("ecn", "leaf1", "Ethernet0"), "wred_profile"),
    ],
    ids=["the host", "one leaf's map", "one port", "one of two ports", "one leaf's marking"],
)
def test_a_break_between_host_and_switch_is_blamed_at_the_end_that_differs(tmp_path, hosts, leaves, blamed, command):
    files = fleet(host(), hosts) | {f"leaf{n}/config_db.json": each for n, each in enumerate(leaves)}
    reply = inspect_files(tmp_path, files, topology=cabled(hosts))
    assert only_fault(reply) == blamed
    assert command in reply["faults"][0]["action"]


@pytest.mark.parametrize(
    ("saved", "leaf"),
    [
        pytest.param(host(), config_db(), id="they agree"),
        pytest.param(host(""), config_db(), id="the class is not known"),
        pytest.param(
            host(), config_db(pfc=dict.fromkeys(("Ethernet0", "Ethernet8"), "3,4"), ports=2), id="a spare priority"
        ),
        pytest.param(host(pfc=()), config_db(lossless=(3,), marked=()), id="lossy hosts on a default switch"),
    ],
)
def test_a_host_that_suits_its_switch_raises_nothing(tmp_path, saved, leaf):
    assert faults_in(inspect_files(tmp_path, fleet(saved, 2) | {"leaf0/db.json": leaf}, topology=cabled(2))) == []


@pytest.mark.parametrize(
    ("hosts", "tlvs", "cause"),
    [
        (4, [(11, "08,00")], "pfc"),
        (1, [(11, "08,10")], "pfc"),
        (1, [(11, "08,08"), (12, "00,05,00,1A,65,00,03")], "traffic_class"),
        (4, [(11, "88,00")], None),
        (4, [], None),
    ],
    ids=["off at one switch port", "another priority", "a lossy DSCP", "a willing switch", "no TLV"],
)
def test_lldp_stands_for_a_switch_that_is_not_read(tmp_path, hosts, tlvs, cause):
    files = fleet(host(more=lldpctl((11, "08,08"))), hosts, gpu0=host(more=lldpctl(*tlvs)))
    assert faults_in(inspect_files(tmp_path, files)) == [("misconfigured", cause, "gpu0", "mlx5_0")] * bool(cause)


@pytest.mark.slow
def test_a_running_collector_raises_one_alert_and_resolves_it_when_the_port_is_mended():
    rig = warm_with_facts()
    for place in (f"gpu{n} mlx5_{nic}" for n in range(4) for nic in (0, 1)):
        rig.facts.set(place, pfc="3", trust="dscp", dscp_map="0-25:0 26:3 27-63:0", traffic_class="106")
    rig.facts.set("gpu2 mlx5_1", pfc="off", trust="pcp")
    assert (rig.run(150).seen, rig.only.cause) == (["misconfigured gpu2 mlx5_1"], "trust")
    rig.facts.set("gpu2 mlx5_1", pfc="3", trust="dscp")
    assert rig.run(200).only.resolved_at
