import pytest

from collector.alerting.silences import Silence, Silences

ALERT = {"id": "a1", "incident_id": "a1", "kind": "bad_link", "rack": "R07"}
ALERT |= {"device": "gpu012.east.example", "port": "mlx5_0", "peer_device": "Leaf1", "peer_port": "Ethernet1/4"}


def holding_back(alert, now, *silences):
    book = Silences()
    for silence in silences:
        book.put(silence.id, silence)
    return book.holding_back(alert, now)


def place(device, rack=None, ongoing=True, **far):
    return {
        "device": device,
        "port": None,
        "peer_device": None,
        "peer_port": None,
        "rack": rack,
        "ongoing": ongoing,
    } | far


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
    assert [bool(holding_back(ALERT, now, silence)) for now in (99, 100, 200)] == [False, covered, False]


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
    assert bool(holding_back(ALERT, 150, Silence("id", 100, 200, **matchers))) == covered


def test_a_guid_fits_however_it_is_written():
    alert = ALERT | {"peer_device": "0x0002c90300a1b2c3"}
    assert holding_back(alert, 150, Silence("id", 100, 200, device="0002:C903:00A1:B2C3"))


def test_a_grouped_alert_is_held_back_only_while_every_place_with_the_fault_is_covered():
    rack = ALERT | {"faulty": [place("gpu1"), place("gpu2"), place("gpu3", ongoing=False)]}
    first, second = Silence("first", 100, 200, device="gpu1"), Silence("second", 100, 160, device="gpu2")
    assert holding_back(rack, 150, first) == []
    assert holding_back(rack, 150, first, second) == ["first", "second"]
    assert holding_back(rack, 170, first, second) == []


def test_a_rack_silence_covers_a_cable_with_either_end_in_that_rack():
    cable = ALERT | {"faulty": [place("leaf1", "n01", port="1", peer_device="gpu1", peer_port="1", peer_rack="r07")]}
    held = [bool(holding_back(cable, 150, Silence("id", 100, 200, rack=rack))) for rack in ("n01", "r07", "r08")]
    assert held == [True, True, False]


def test_an_alert_is_matched_against_a_silence_once_until_either_changes(monkeypatch):
    book, calls, covered = Silences(), [], Silence.covered
    monkeypatch.setattr(Silence, "covered", lambda self, subject: calls.append(self.id) or covered(self, subject))
    book.put("a", Silence("a", 100, 200, device="gpu012"))
    assert book.holding_back(ALERT, 150) == book.holding_back(dict(ALERT), 151) == ["a"] == calls
    book.put("a", Silence("a", 100, 200, device="gpu013"))
    assert book.holding_back(ALERT, 152) == []
    assert book.holding_back(ALERT | {"device": "gpu013"}, 153) == ["a"]


@pytest.mark.parametrize(
    ("stored", "covered"),
    [("gpu[001-016", False), ("gpu012 gpu013", False), ("gpu[001-008]*", False), ("gpu0[01][!3]*", True), ("*", True)],
)
def test_what_an_earlier_release_stored_unchecked_still_works(stored, covered):
    assert bool(holding_back(ALERT, 150, Silence("id", 100, 200, device=stored))) == covered
