import json

import pytest

from tests.inspecting import faults_in, inspect_files
from tests.roce_outputs import NETDEVS, fleet

ONE_SUBNET = ("10.2.0.5/16", "10.2.1.5/16")
RULED = ("10.2.0.5", "10.2.1.5")


def brief(addresses):
    return "".join(f"ens{nic}   UP   {each} fe80::1/64\n" for nic, each in enumerate(addresses))


def long(addresses, masters=("", "")):
    return "".join(
        f"{nic + 2}: ens{nic}: <BROADCAST,UP,LOWER_UP> mtu 9000 qdisc mq {masters[nic]} state UP\n"
        f"    link/ether 02:00:00:00:00:01 brd ff:ff:ff:ff:ff:ff\n    inet {each} scope global ens{nic}\n"
        for nic, each in enumerate(addresses)
    )


def as_json(addresses):
    infos = ([{"local": each[:-3], "prefixlen": int(each[-2:])}] for each in addresses)
    return (
        json.dumps([{"ifname": f"ens{n}", "operstate": "UP", "addr_info": info} for n, info in enumerate(infos)]) + "\n"
    )


def routes(addresses):
    return "".join(
        f"10.2.0.0/16 dev ens{n} proto kernel scope link src {each[:-3]}\n" for n, each in enumerate(addresses)
    )


def host(listing=None, rules=RULED, **sysctls):
    own = "".join(f"{100 + n}:\tfrom {each} lookup {n + 1}\n" for n, each in enumerate(rules))
    values = {"all__arp_ignore": 1} | sysctls
    lines = "".join(f"net.ipv4.conf.{key.replace('__', '.')} = {value}\n" for key, value in values.items())
    table = f"0:\tfrom all lookup local\n{own}32767:\tfrom all lookup default\n"
    return NETDEVS + (listing or brief(ONE_SUBNET)) + table + lines


OPEN = {"all__arp_ignore": 0, "ens0__arp_ignore": 0, "ens1__arp_ignore": 0}


@pytest.mark.parametrize("form", [brief, long, as_json, routes])
def test_a_host_without_the_source_rules_of_its_like_gets_the_commands_for_them(tmp_path, form):
    reply = inspect_files(tmp_path, fleet(host(form(ONE_SUBNET)), gpu1=host(form(ONE_SUBNET), rules=())))
    assert faults_in(reply) == [("misconfigured", "route", "gpu1", None)]
    commands = "ip route add 10.2.0.0/16 dev ens1 src 10.2.1.5 table 102; ip rule add from 10.2.1.5 table 102"
    assert commands in reply["faults"][0]["action"]


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        pytest.param(None, host(rules=(), **OPEN), id="alone, with nothing set"),
        pytest.param(None, host(**OPEN), id="alone, with rules only"),
        pytest.param(None, host(rules=(), ens1__rp_filter=1), id="alone, with a strict reverse path"),
        pytest.param(host(), host(all__arp_ignore=0), id="only all was read"),
        pytest.param(host(), host(rules=("10.2.0.5", "10.2.1.99")), id="a rule for an old address"),
        pytest.param(host(), host(rules=RULED[1:]), id="one rule fewer than like hosts"),
    ],
)
def test_each_trap_of_one_subnet_is_one_fault(tmp_path, usual, odd):
    files = fleet(usual, 4 if usual else 1, gpu0=odd)
    assert faults_in(inspect_files(tmp_path, files)) == [("misconfigured", "route", "gpu0", None)]


@pytest.mark.parametrize(
    "odd",
    [
        pytest.param(host(all__arp_ignore=0, ens0__arp_ignore=2, ens1__arp_ignore=1), id="set on the interfaces"),
        pytest.param(host(ens0__arp_ignore=0, ens1__arp_ignore=0), id="set on all"),
        pytest.param(host(**OPEN, all__arp_filter=1), id="arp_filter"),
        pytest.param(host(rules=("10.2.0.0/24", "10.2.1.0/24")), id="rules by prefix"),
        pytest.param(host(brief(("10.2.0.5/24", "10.2.1.5/24")), (), **OPEN), id="a subnet for each rail"),
        pytest.param(host(long(ONE_SUBNET, ("master red", "master blue")), (), **OPEN), id="VRFs"),
        pytest.param(host(brief(ONE_SUBNET).replace("UP", "DOWN", 1), (), **OPEN), id="one is down"),
        pytest.param(host(brief(ONE_SUBNET).replace("ens", "eno"), (), **OPEN), id="no RDMA ports"),
        pytest.param(host(rules=()).partition("32767")[0], id="rules cut short"),
    ],
)
def test_other_ways_to_keep_adapters_apart_raise_nothing(tmp_path, odd):
    assert faults_in(inspect_files(tmp_path, fleet(host(), gpu1=odd))) == []


def test_a_rail_without_its_route_to_the_others_is_named(tmp_path):
    own = NETDEVS + routes(["10.2.0.5/16"])
    files = fleet(own + "10.0.0.0/8 via 10.2.0.1 dev ens0\n", gpu3=own)
    assert faults_in(inspect_files(tmp_path, files)) == [("misconfigured", "route", "gpu3", "mlx5_0")]
