import pytest

from collector.engine.analysis.setting_accounts import account_of
from collector.model.device_settings import SETTINGS
from tests.setting_fleet import NEW, OLD, USUAL, Judged, adapters, fleet, one

VM = {"": {"platform": "virtual_machine"}}


def hosts(numbers, **settings):
    return {f"gpu{n}": adapters(**settings) for n in numbers}


def leaf(**changed):
    return {f"swp{n}": {"mtu": 9100} for n in range(12)} | {port: {"mtu": mtu} for port, mtu in changed.items()}


HEALTHY = {
    "a storage adapter of the same board": fleet(
        **{f"gpu{n}": one("mlx5_4", mtu=1500, firmware=OLD) for n in range(8)}
    ),
    "one host's adapter of another board": fleet(gpu1=one("mlx5_4", board="MT_224", mtu=1500, firmware=OLD)),
    "an older generation": fleet(gpu1=adapters(model="MT4123", gbps=200, mtu=1500, firmware=OLD)),
    "other GPUs": fleet(gpu1=adapters(mtu=1500) | {"": {"gpu_model": "A100", "gpu_driver": "470.1"}}),
    "a virtual machine": fleet(gpu1=adapters(mtu=1500, firmware=OLD) | VM),
    "virtual functions": fleet(gpu1=adapters(2, first=4, mtu=1500, virtual_function="yes")),
    "a port that is down": fleet(gpu1=one("mlx5_1", mtu=1500, up=0)),
    "a storage server": fleet(store=adapters(1, mtu=1500, firmware=OLD)),
    "IPoIB": hosts(range(4), link_layer="infiniband") | hosts([4], link_layer="infiniband", mtu=2044),
    "names that moved up when an adapter vanished": fleet(**{f"gpu{n}": one("mlx5_3", mtu=1500) for n in range(8)})
    | {"gpu1": adapters(2) | one("mlx5_2", mtu=1500)},
    "a host on another kind of fabric": fleet(**hosts([1], link_layer="infiniband")),
    "an upgrade that leaves out the storage adapters": {
        f"gpu{n}": adapters(firmware=NEW if n < 2 else USUAL) | one("mlx5_4", firmware=OLD) for n in range(8)
    },
    "an upgrade's pilot": fleet(**hosts([1], firmware=NEW)),
    "an upgrade of a few": fleet(32, **hosts(range(3), firmware=NEW)),
    "an upgrade of half": fleet(**hosts(range(4), firmware=NEW)),
    "an upgrade of nearly all": fleet(32, **hosts(range(30), firmware=NEW)),
    "two hosts that differ": fleet(2, **hosts([1], firmware=OLD, mtu=1500)),
    "one host's ports of unknown make": {"gpu0": {f"eth{n}": {"mtu": 9000 if n else 1500} for n in range(5)}},
    "the same few ports on each leaf": {f"leaf{n}": leaf(swp10=1500, swp11=1500) for n in range(3)},
}
FAULTY = {
    "one host left behind": (fleet(**hosts([5], firmware=OLD)), ["firmware gpu5"]),
    "one host left behind by an upgrade's pilots": (
        fleet(32, **hosts([5], firmware=OLD), **hosts([6, 7], firmware=NEW)),
        ["firmware gpu5"],
    ),
    "adapters left behind": (
        fleet(gpu1=one("mlx5_1", firmware=OLD), gpu2=one("mlx5_0", firmware=OLD)),
        ["firmware gpu1 gpu2"],
    ),
    "a newer host of three, with other names": (fleet(2, node=adapters(first=4, firmware=NEW)), ["firmware node"]),
    "forty hosts": (fleet(200, **hosts(range(40), mtu=1500)), ["mtu " + " ".join(f"gpu{n}" for n in range(40))]),
    "an MTU and its active MTU": (
        hosts(range(3), active_mtu=4096) | hosts([3], mtu=1500, active_mtu=1024),
        ["mtu gpu3"],
    ),
    "an active MTU alone": (
        hosts(range(3), mtu=None, active_mtu=4096) | hosts([3], mtu=None, active_mtu=1024),
        ["active_mtu gpu3"],
    ),
    "two causes": (fleet(gpu1=one("mlx5_1", mtu=1500, firmware=OLD)), ["mtu gpu1", "firmware gpu1"]),
    "one of two hosts": (fleet(2, gpu1=one("mlx5_1", mtu=1500)), ["mtu gpu1"]),
    "one host alone": (fleet(1, gpu0=one("mlx5_1", firmware=OLD)), ["firmware gpu0"]),
    "a port in the wrong mode": (fleet(gpu1=one("mlx5_1", link_layer="infiniband", up=0)), ["link_layer gpu1"]),
    "a virtual machine among its like": (
        {f"vm{n}": adapters(virtual_function="yes", mtu=9000 if n else 1500) | VM for n in range(3)},
        ["mtu vm0"],
    ),
    "a host with no ports": (
        {f"gpu{n}": {"": {"gpu_driver": "570.1" if n else "550.9"}} for n in range(3)},
        ["gpu_driver gpu0"],
    ),
    "a switch port": ({"leaf0": leaf(swp3=1500)}, ["mtu leaf0"]),
}


@pytest.mark.parametrize("name", HEALTHY)
def test_what_may_differ_is_not_blamed(name):
    assert Judged(HEALTHY[name]).blamed == []


@pytest.mark.parametrize("name", FAULTY)
def test_the_odd_ones_are_blamed_once_for_each_cause(name):
    devices, blamed = FAULTY[name]
    assert Judged(devices).blamed == blamed


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("an active MTU alone", "`ip link set dev $(ls /sys/class/infiniband/mlx5_0/device/net) mtu 4192`"),
        ("a switch port", "`config interface mtu swp3 9100`"),
        ("one host alone", "`mstflint -d mlx5_1 -i IMAGE burn` with the image of firmware 28.43.2026"),
        ("a newer host of three, with other names", f"Or bring the others up to {NEW}."),
        ("a port in the wrong mode", "`mstconfig -d mlx5_1 set LINK_TYPE_P1=ETH`"),
    ],
)
def test_the_remedy_suits_the_device(name, remedy):
    judged = Judged(FAULTY[name][0])
    assert remedy in account_of(judged.scene, judged.mistakes[0]).action


def test_a_value_that_is_wrong_in_itself_is_no_norm(monkeypatch):
    monkeypatch.setitem(SETTINGS, "driver", SETTINGS["driver"]._replace(wrong={"1.0": "1.1"}, is_version=False))
    assert Judged(hosts(range(3), driver="1.0") | hosts([3], driver="1.2")).blamed == ["driver gpu0 gpu1 gpu2"]
