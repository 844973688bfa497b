from collector.engine import Engine
from collector.model.samples import Column, Declaration, Port, Report
from collector.sources.infiniband.inventory import SubnetInventory
from collector.topology.subnet import Subnet, SubnetPort
from tests.sources.infiniband.fabrics import GPU1A, GPU1B, GPU2, LEAF, T0
from tests.topology.formats.support import load

FACTORY = "MT4129 ConnectX7   Mellanox Technologies"


def sweep(inventory, time, adapters, errors=0):
    """`adapters` are the GUID and description on each cabled port of a leaf."""
    subnet = Subnet()
    subnet.node(LEAF, True, "leaf1").port_count = 65
    for number in range(1, 5):
        subnet.port(SubnetPort(LEAF, number))
    for number, (guid, description) in adapters.items():
        subnet.node(guid, False, description)
        subnet.connect(SubnetPort(LEAF, number), SubnetPort(guid, 1))
    values = {end: {"oper_up": int(bool(port.peer)), "symbol_errors": 0} for end, port in subnet.ports()}
    values[SubnetPort(LEAF, 1)]["symbol_errors"] = errors
    return inventory.reports_of(subnet, values, T0 + time)


def new_inventory():
    return SubnetInventory(Declaration("", (), (), source="sweep"))


def neighbors(reports):
    return {port.name: str(port.neighbor) for port in reports[0].declaration.ports if port.neighbor}


def devices(reports):
    return [report.declaration.device for report in reports[1:]]


def test_a_down_port_keeps_its_peer_until_that_is_seen_elsewhere():
    inventory, adapter = new_inventory(), (GPU2, "gpu2 mlx5_0")
    first = sweep(inventory, 0, {1: adapter})
    down = sweep(inventory, 10, {})
    assert (neighbors(down), down[1].port_values(0)) == ({"1": "gpu2 mlx5_0"}, {"oper_up": 0})
    assert down[0].declaration is first[0].declaration
    assert neighbors(sweep(inventory, 20, {3: adapter})) == {"3": "gpu2 mlx5_0"}


def test_a_host_that_loses_all_its_links_is_one_device_down():
    inventory, engine, alerts = new_inventory(), Engine(), {}
    for time in range(0, 150, 10):
        adapters = {1: (GPU1A, "gpu1 mlx5_0"), 2: (GPU1B, "gpu1 mlx5_1")} if time < 40 else {}
        reports = sweep(inventory, time, adapters | {3: (GPU2, "gpu2 mlx5_0")})
        alerts |= {alert.id: alert for alert in engine.step(reports, T0 + time)}
    assert [(each.kind, each.device) for each in alerts.values() if not each.resolved_at] == [("device_down", "gpu1")]


def test_a_host_that_boots_is_never_shown_under_its_guid():
    inventory = new_inventory()
    sweep(inventory, 0, {1: (GPU1A, "gpu1 mlx5_0")})
    assert devices(sweep(inventory, 10, {1: (GPU1A, FACTORY), 2: (GPU2, FACTORY)})) == ["gpu1"]
    assert devices(sweep(inventory, 20, {1: (GPU1A, FACTORY), 2: (GPU2, "gpu2 mlx5_0")})) == ["gpu1", "gpu2"]


def test_a_new_adapter_that_stays_nameless_is_shown_under_its_guid():
    inventory = new_inventory()
    sweep(inventory, 0, {})
    assert [devices(sweep(inventory, time, {2: (GPU2, FACTORY)})) for time in (10, 700)] == [[], [GPU2]]


def test_a_namesake_gets_its_guid_and_a_replacement_the_name():
    inventory = new_inventory()
    sweep(inventory, 0, {1: (GPU1A, "gpu1 mlx5_0")})
    replaced = sweep(inventory, 10, {1: (GPU1B, "gpu1 mlx5_0")})
    assert [(each.declaration.device, each.declaration.aliases) for each in replaced[1:]] == [("gpu1", (GPU1B,))]
    assert devices(sweep(inventory, 20, {1: (GPU1B, "gpu1 mlx5_0"), 2: (GPU2, "gpu1 mlx5_0")})) == ["gpu1", GPU2]


def test_the_agents_port_and_a_plans_cage_join_the_swept_cable(tmp_path):
    plan = load(tmp_path, "device,port,peer_device,peer_port\nleaf1,1/1/1,gpu1,mlx5_5\n")
    agent = Declaration("gpu1", (Port("mlx5_5", aliases=(f"{GPU1A}/1",)),), (Column("oper_up"),), aliases=(GPU1A,))
    inventory, engine, alerts = new_inventory(), Engine(topology=plan), {}
    for time in range(0, 200, 10):
        own = Report.from_values(agent, T0 + time, [{"oper_up": 1}])
        reports = [own, *sweep(inventory, time, {1: (GPU1A, "gpu1 HCA-6")}, errors=30 * time)]
        alerts |= {alert.id: alert for alert in engine.step(reports, T0 + time)}
    found = [(each.kind, each.device, each.port, each.peer_device, each.peer_port) for each in alerts.values()]
    assert found == [("bad_link", "leaf1", "1", "gpu1", "mlx5_5")]
