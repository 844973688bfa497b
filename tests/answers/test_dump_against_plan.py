import csv
import io
import json

import pytest

from collector.cli.main import main
from collector.topology.load import load_topology
from tests.inspecting import inspect_paths, save
from tests.sources.infiniband import fabrics

pytestmark = pytest.mark.slow

SWITCH_PORTS = 64


def planned(leaves=2, hosts=4):
    """Each host has one adapter on each of two leaves, and each leaf has two uplinks."""
    wiring = {}
    for leaf in range(leaves):
        for host in range(hosts):
            wiring[f"gpu{leaf // 2 * hosts + host + 1:02}", f"mlx5_{leaf % 2}"] = f"leaf{leaf + 1:02}", host + 1
        for uplink in range(2):
            wiring[f"leaf{leaf + 1:02}", 63 + uplink] = f"spine{leaf // 32 * 2 + uplink + 1}", leaf % 32 + 1
    return wiring


def as_csv(wiring):
    rows = (f"{near[0]},{near[1]},{far[0]},{far[1]},400" for near, far in wiring.items())
    return "\n".join(["device,port,peer_device,peer_port,speed_gbps", *rows])


def nodes_of(wiring):
    """By description: whether it is a switch, its GUID, and by port the peer's description and port, and both ends."""
    nodes = {}
    for near, far in (*wiring.items(), *(cable[::-1] for cable in wiring.items())):
        (name, number), peer = ((each if isinstance(each[1], int) else (" ".join(each), 1)) for each in (near, far))
        nodes.setdefault(name, (" " not in name, 0xA000 + len(nodes), {}))[2][number] = *peer, {near, far}
    return nodes


def ibnetdiscover(wiring, slow=None):
    nodes, lines = nodes_of(wiring), []
    ids = {name: f'"{"S" if is_switch else "H"}-{guid:016x}"' for name, (is_switch, guid, _) in nodes.items()}
    for name, (is_switch, _, ports) in nodes.items():
        lines.append(f'\n{f"Switch {SWITCH_PORTS}" if is_switch else "Ca 1"} {ids[name]} # "{name}"')
        for number, (peer, far, ends) in ports.items():
            lines.append(f'[{number}] {ids[peer]}[{far}] # "{peer}" lid 1 {"2x" if slow in ends else "4x"}NDR')
    return "\n".join(lines)


def iblinkinfo(wiring, slow=None):
    nodes, lines = nodes_of(wiring), []
    for name, (is_switch, guid, ports) in nodes.items():
        for number in range(1, 1 + (SWITCH_PORTS if is_switch else 1)):
            link = '( Down/ Polling)==> [ ] "" ( )'
            if number in ports:
                peer, far, ends = ports[number]
                width = 2 if slow in ends else 4
                link = f'( {width}X 106.25 Gbps Active/ LinkUp)==> {nodes[peer][1]:#018x} 7 {far}[ ] "{peer}" ( )'
            lines.append(f'{guid:#018x} "{name}" 5 {number}[ ] =={link}')
    return "\n".join(lines)


def changed(changes):
    return {near: far for near, far in (planned() | changes).items() if far}


@pytest.fixture
def run(tmp_path, capsys):
    def run(dump, *flags, plan=as_csv(planned()), command="inspect"):  # noqa: B008
        *dumps, plan_file = save(tmp_path, (dump if isinstance(dump, dict) else {"dump": dump}) | {"plan": plan})
        assert not main([command, *map(str, dumps), "--topology", str(plan_file), *flags])
        output = capsys.readouterr().out
        if "--csv" in flags:
            return list(csv.DictReader(io.StringIO(output)))
        return json.loads(output) if "--json" in flags else output

    return run


def on_leaf01(**ports):
    return {(host, "mlx5_0"): port and ("leaf01", port) for host, port in ports.items()}


SWAPPED = on_leaf01(gpu01=2, gpu02=1)
WITHOUT_LEAF02 = {near: None for near, far in planned().items() if "leaf02" in (near[0], far[0])}


@pytest.mark.parametrize("tool", [ibnetdiscover, iblinkinfo])
@pytest.mark.parametrize(
    ("changes", "slow", "kinds", "words", "in_place"),
    [
        ({}, None, [], "", 12),
        (SWAPPED, None, ["miswired"], "Swap the cables at leaf01 ports 1 and 2.", 10),
        (on_leaf01(gpu03=9), None, ["miswired"], "Move the cable from leaf01 9 to leaf01 3.", 11),
        (on_leaf01(gpu03=None), None, ["link_down"], "plugged in at leaf01 3 and at gpu03 mlx5_0", 11),
        (on_leaf01(gpu02=None, gpu03=9), None, ["miswired", "link_down"], "in at leaf01 2 and at gpu02 mlx5_0", 10),
        ({("leaf01", 63): None}, None, ["link_down"], "plugged in at leaf01 63 and at spine1 1", 11),
        ({}, ("leaf01", 4), ["speed_mismatch"], "runs at 200 Gb/s, not 400", 12),
    ],
)
def test_one_listing_gives_one_fault_with_its_move(run, tool, changes, slow, kinds, words, in_place):
    reply = run(tool(changed(changes), slow), "--json")
    assert [fault["kind"] for fault in reply["faults"]] == kinds
    assert words in " ".join(fault["summary"] + fault["action"] for fault in reply["faults"])
    assert len(reply["plan"].pop("missing")) == kinds.count("link_down")
    assert "lspci" not in str(reply["faults"])
    assert reply["plan"] == {"cables": 12, "in_place": in_place, "unplanned": [], "unseen": [], "renamed": []}
    assert kinds or {port["verdict"] for port in reply["ports"]} == {"unknown"}


def test_no_cable_passes_on_one_listing(run):
    cables = run(ibnetdiscover(planned()), "--csv")
    assert len(cables) == 12
    assert {(each["verdict"], each["reason"], each["errors"]) for each in cables} == {
        ("unknown", "It is in place, at 400 Gb/s. One dump cannot show that it runs clean.", "")
    }
    page = run(ibnetdiscover(planned()), "--html", "--title", "Hall <4>")
    assert all(words in page for words in ("Hall &lt;4&gt;", "Not proven", "0 passed", "12 of these cables are as"))


def test_unplanned_cables_are_listed_and_one_within_the_plan_is_work(run):
    dump = ibnetdiscover(changed({("leaf01", 40): ("leaf02", 40), ("visitor1", "mlx5_0"): ("leaf01", 20)}))
    assert "In no plan; take each out, or add it to the plan (2):" in run(dump)
    (work,) = run(dump, "--worklist", "--csv")
    assert (work["port"], work["peer_port"], work["action"][:18]) == ("40", "40", "Take the cable out")


def test_the_cables_of_an_absent_switch_are_down_or_unseen_and_never_in_place(run):
    reply = run(ibnetdiscover(changed(WITHOUT_LEAF02)), "--json")
    assert {fault["kind"] for fault in reply["faults"]} == {"link_down"}
    assert (reply["plan"]["in_place"], len(reply["plan"]["unseen"])) == (6, 4)


def test_the_worklist_has_every_move_of_a_long_tangle(run):
    shifted = planned(hosts=9) | on_leaf01(**{f"gpu{host:02}": host + 1 for host in range(1, 10)})
    work = run(ibnetdiscover(shifted), "--worklist", "--csv", plan=as_csv(planned(hosts=9)))
    moves = [f"Move the cable from leaf01 {port + 1} to leaf01 {port}" for port in range(1, 10)]
    assert [each["action"].partition(".")[0] for each in work] == moves


def test_each_missing_cable_of_one_fault_is_its_own_piece_of_work(run):
    work = run(ibnetdiscover(changed(on_leaf01(gpu01=None, gpu02=None, gpu03=None))), "--worklist", "--csv")
    assert len({each["alert_id"] for each in work}) == 1
    assert [each["reason"].partition(" is ")[0] for each in work] == [
        f"The link from leaf01 {port} to gpu0{port} mlx5_0" for port in (1, 2, 3)
    ]


def test_a_cut_listing_shows_no_cable_to_be_missing(run, caplog):
    reply = run(ibnetdiscover(planned()).partition('\n[3] "H-')[0], "--json")
    assert (reply["faults"], bool(reply["plan"]["unseen"])) == ([], True)
    assert "cut short" in caplog.text


def test_a_p2p_sheets_cages_match_a_listings_port_numbers(run):
    def port(name):
        return f"{(name + 1) // 2}/{2 - name % 2}" if isinstance(name, int) else int(name[-1]) + 1

    rows = (f"A,1,{near[0]},{port(near[1])},A,1,{far[0]},{port(far[1])}" for near, far in planned().items())
    plan = "\n".join(["Rack,U,Name,HCA/Port,Rack,U,Name,Port", *rows])
    for tool in (ibnetdiscover, iblinkinfo):
        reply = run(tool(changed(SWAPPED)), "--json", plan=plan)
        assert ([fault["kind"] for fault in reply["faults"]], reply["plan"]["in_place"]) == (["miswired"], 10)


def test_an_adapter_that_the_plan_names_otherwise_is_neither_in_place_nor_at_fault(run):
    reply = run(ibnetdiscover(planned()), "--json", plan=as_csv(planned()).replace("mlx5_", "HCA-"))
    assert (reply["faults"], reply["plan"]["in_place"], len(reply["plan"]["renamed"])) == ([], 4, 8)


def test_lldp_shows_a_swap_and_proves_nothing_of_a_silent_port(run):
    def heard(**neighbors):
        entries = [{"port": port, "neighborDevice": far, "neighborPort": "eth0"} for port, far in neighbors.items()]
        return json.dumps({"lldpNeighbors": entries})

    plan = as_csv({("leaf1", f"Et{port}"): (f"gpu{port}", "eth0") for port in (1, 2, 3, 4)})
    for name in ("leaf1.json", "leaf1/lldp.json"):
        reply = run({name: heard(Ethernet1="gpu2", Ethernet2="gpu1", Ethernet3="gpu3")}, "--json", plan=plan)
        assert [each["action"] for each in reply["faults"]] == [
            "Swap the cables at leaf1 ports Ethernet1 and Ethernet2."
        ]
        assert (reply["plan"]["in_place"], len(reply["plan"]["unseen"])) == (1, 1)


IBDIAGNET_PLAN = "device,port,peer_device,peer_port\ngpu1,mlx5_0,leaf1,{}\ngpu1,HCA-2,leaf1,2\ngpu2,mlx5_0,leaf1,{}"


def test_ibdiagnet_shows_errors_too_and_a_switchs_inner_link_is_no_cable(run):
    errors = {(fabrics.LEAF, 1): {"SymbolErrorCounter": 900}}
    dump = fabrics.db_csv(counters=errors, unplugged=(fabrics.LEAF, 3))
    cables = run(dump, "--csv", plan=IBDIAGNET_PLAN.format(1, 3))
    assert [each["kind"] for each in cables if each["verdict"] == "fail"] == ["link_down"]
    assert sum("is suspect: symbol_errors 900" in each["reason"] for each in cables) == 1
    assert (len(cables), fabrics.INSIDE in str(cables)) == (5, False)


def test_analyze_finds_the_swap_in_one_listing(run):
    (alert,) = run(ibnetdiscover(changed(SWAPPED)), "--json", command="analyze")["alerts"]
    assert alert["action"] == "Swap the cables at leaf01 ports 1 and 2."


@pytest.mark.parametrize("runs", [1, 2, 6])
def test_analyze_finds_the_swap_once_in_any_number_of_runs_of_ibdiagnet(run, runs):
    dumps = {f"run{number}": fabrics.db_csv(fabrics.T0 + 600 * number) for number in range(runs)}
    for ports, kinds in (((3, 1), ["miswired"]), ((1, 3), [])):
        alerts = run(dumps, "--json", plan=IBDIAGNET_PLAN.format(*ports), command="analyze")["alerts"]
        assert [alert["kind"] for alert in alerts] == kinds


def test_a_listing_may_be_the_plan_of_a_later_one(run):
    reply = run(fabrics.ibnetdiscover(), "--json", plan=fabrics.ibnetdiscover())
    assert (reply["faults"], reply["plan"]["cables"], reply["plan"]["in_place"]) == ([], 5, 5)


def test_without_a_plan_a_listings_empty_cages_are_no_ports_and_there_are_no_papers(tmp_path, capsys):
    (dump,) = save(tmp_path, {"dump": ibnetdiscover(planned())})
    reply = inspect_paths(dump)
    assert (len(reply["ports"]), reply["plan"]) == (2 * len(load_topology([dump]).links), None)
    assert main(["inspect", str(dump), "--worklist"]) == 2
    assert "give it with --topology" in capsys.readouterr().err
