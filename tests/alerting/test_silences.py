import pytest

from collector.alerting.silences import Silence

ALERT = {"incident_id": "a1", "kind": "bad_link", "rack": "R07"}
ALERT |= {"device": "gpu012.east.example", "port": "mlx5_0", "peer_device": "Leaf1", "peer_port": "Ethernet1/4"}


@pytest.mark.parametrize(
    ("matchers", "covered"),
    [
        ({"device": "gpu012"}, True),
        ({"device": "gpu012.west.example"}, False),
        ({"device": "gpu01"}, False),
        ({"device": "gpu[001-016]"}, True),
        ({"device": "gpu[013-016]"}, False),
        ({"device": "spine1, leaf1"}, True),
        ({"device": "leaf*", "port": "Eth1/4"}, True),
        ({"device": "leaf1", "port": "mlx5_0"}, False),
        ({"rack": "r0?", "kind": "bad_link"}, True),
        ({"rack": "R07", "kind": "link_down"}, False),
        ({"incident_id": "b2"}, False),
    ],
)
def test_every_matcher_must_fit_one_end_of_the_cable(matchers, covered):
    silence = Silence("id", 100, 200, **matchers)
    assert [silence.covers(ALERT, now) for now in (99, 100, 200)] == [False, covered, False]


@pytest.mark.parametrize(
    ("matchers", "covered"),
    [
        ({"device": "leaf1.east.example"}, True),
        ({"device": "GPU012.east.example."}, True),
        ({"device": "gpu012.east"}, True),
        ({"device": "leaf[1-2].east.example", "port": "e1-[3-4]"}, True),
        ({"device": "leaf1", "port": "e1-4,e1-5"}, True),
        ({"device": "gpu[001-016].west.example"}, False),
    ],
)
def test_any_spelling_of_a_name_fits(matchers, covered):
    assert Silence("id", 100, 200, **matchers).covers(ALERT, 150) == covered


def test_a_guid_fits_however_it_is_written():
    alert = ALERT | {"peer_device": "0x0002c90300a1b2c3"}
    assert Silence("id", 100, 200, device="0002:C903:00A1:B2C3").covers(alert, 150)
