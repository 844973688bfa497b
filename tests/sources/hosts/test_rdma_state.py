import pytest

from collector.sources.common.host_reading import HostReading
from collector.sources.common.port_names import HostPortNames, facts_of
from collector.sources.saved.paths import read_paths
from tests.inspecting import save
from tests.sources.saved.hosts import devinfo, ibstat

IDENTITY = {"model": "MT4129", "firmware": "28.43.1014"}
OF_DEVINFO = IDENTITY | {"board": "MT_0000000838", "link_layer": "ethernet", "active_mtu": "4096"}
VERBOSE = "0000:4f:00.0 mlx5_0 (MT4129 - MCX75310AAS) ConnectX-7 400GbE, fw 28.43.1014 port 1 (ACTIVE) ==> ib0 (Down)"


@pytest.mark.parametrize(
    ("text", "values", "settings"),
    [
        (ibstat(adapters=1), {"oper_up": 1, "speed_gbps": 400}, IDENTITY | {"link_layer": "infiniband"}),
        (devinfo(adapters=1), {"oper_up": 1}, OF_DEVINFO),
        (devinfo(adapters=1, verbose=True), {"oper_up": 1, "admin_up": 1, "speed_gbps": 400}, OF_DEVINFO),
        (devinfo(adapters=1).replace("ACTIVE (4)", "DOWN (1)"), {"oper_up": 0}, {"active_mtu": None}),
        ("hca_id:\tmlx5_0\n\t\t\tstate:\t\t\tPORT_INIT (2)", {"oper_up": 1, "subnet_active": 0}, {}),
        ("link mlx5_0/1 state DOWN physical_state DISABLED netdev eth4", {"oper_up": 0}, {"netdev": "eth4"}),
        ("link mlx5_0/1 lid 0 sm_lid 0 state INIT physical_state LINK_UP", {"subnet_active": 0, "infiniband": 1}, {}),
        ("0/1: mlx5_0/1: state ACTIVE physical_state LINK_UP netdev eth4", {"oper_up": 1}, {"link_layer": "ethernet"}),
        ("mlx5_0 port 1 ==> eth4 (Down)", {"oper_up": 0}, {"netdev": "eth4"}),
        ("mlx5_0 port 1 ==> ib0 (Down)", {"oper_up": None}, {"netdev": "ib0"}),
        (VERBOSE, {"oper_up": 1}, IDENTITY | {"pci_address": "0000:4f:00.0", "netdev": "ib0"}),
    ],
)
def test_each_tool_gives_one_port_with_its_state_and_settings(tmp_path, text, values, settings):
    fleet = read_paths(save(tmp_path, {"gpu1": text}))
    (reading,), ((_, facts),) = fleet.readings, fleet.devices
    assert (reading.device, reading.port, reading.unread) == ("mlx5_0", "1", [])
    assert {name: reading.values.get(name) for name in values} == values
    assert {name: facts.settings.get(("mlx5_0", name)) for name in settings} == settings


def test_names_that_different_tools_pair_are_one_port():
    names = HostPortNames([("4F:00.0", "ibp79s0"), ("0000:4f:00.0", "mlx5_2")])
    assert names.aliases() == {"mlx5_2": ("ibp79s0", "0000:4f:00.0")}
    facts = facts_of([HostReading(settings={("ibp79s0", "mtu"): "2044", ("00000000:4F:00.0", "board"): "X"})], names)
    assert {port for port, _ in facts.settings} == {"mlx5_2"} and len(facts.settings) == 4


def test_ports_that_share_an_address_or_a_bond_stay_apart():
    names = HostPortNames([("mlx4_0", "05:00.0"), ("mlx4_0/2", "05:00.0"), ("05:00.0", "ib1")])
    assert names.ports_of("05:00.0")[:2] == ["mlx4_0", "mlx4_0/2"] and names.ports_of("ib1") == ["ib1"]
    bonded = HostPortNames([("mlx5_0", "bond0"), ("mlx5_1", "bond0")])
    assert [bonded.ports_of(port) for port in ("mlx5_0", "mlx5_1")] == [["mlx5_0"], ["mlx5_1"]]
