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
