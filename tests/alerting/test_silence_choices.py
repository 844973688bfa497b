import pytest

from collector.alerting.aliases import Aliases
from collector.alerting.silence_choices import silence_choices
from collector.engine.fabric.graph import Fabric


def offered(*places, recovered=()):
    """Each place is a device, its port, and the device at the far end."""
    faulty = [
        {"device": device, "port": port, "peer_device": peer, "peer_port": "p", "ongoing": device not in recovered}
        for device, port, peer in places
    ]
    alert = {**faulty[0], "incident_id": "i", "kind": "bad_link", "rack": None, "faulty": faulty}
    first, *others = silence_choices(alert, Aliases(Fabric()))
    assert first == {"label": "This incident", "matchers": {"incident_id": "i"}}
    return [each["label"].removeprefix("Anything on ") for each in others]


def test_only_what_covers_every_place_is_offered():
    assert offered(("leaf1", "swp1", "gpu1")) == ["leaf1 swp1", "leaf1"]
    assert offered(("leaf1", "swp1", "gpu1"), ("leaf1", "swp2", "gpu2")) == ["leaf1"]
    assert offered(("gpu1", "eth0", "leaf1"), ("gpu2", "eth0", "leaf1")) == ["leaf1"]
    assert offered(("gpu1", "eth0", "leaf1"), ("gpu2", "eth0", None)) == ["gpu1, gpu2"]
    assert offered(*((f"gpu{n}", "eth0", f"leaf{n}") for n in range(20))) == []


def test_a_place_that_has_recovered_must_be_covered_too():
    assert offered(("gpu1", "eth0", None), ("gpu2", "eth0", None), recovered=["gpu2"]) == ["gpu1, gpu2"]


@pytest.mark.parametrize("name", ["gpu*", "gpu[1-4]", "gpu1,gpu2"])
def test_a_name_that_would_be_read_as_a_pattern_is_not_offered(name):
    assert offered((name, "eth0", None)) == []
    assert offered(("leaf1", name, None)) == ["leaf1"]
