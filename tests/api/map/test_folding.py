import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.api.map.folding import MOST_GROUPS, MOST_UNFOLDED, TIERS, DeviceRange, draw_map
from collector.api.map.snapshot import MappedDevice, Snapshot, Storm
from collector.engine.alerts.health import Health, Mark

HOSTS, LEAVES, SPINES = 10_240, 640, 128
UNWELL = {17: Health.UNKNOWN, 5000: Health.CRITICAL}


@pytest.fixture(scope="module")
def large():
    """Host 5000 is the root of a storm, and host 17 does not report."""
    devices = [
        MappedDevice(f"gpu{n}", "host", rack=f"r{n // 4}", health=UNWELL.get(n, Health.OK)) for n in range(HOSTS)
    ]
    devices += [MappedDevice(f"leaf{n}", "leaf", rail=n % 8) for n in range(LEAVES)]
    devices += [MappedDevice(f"spine{n}", "spine") for n in range(SPINES)]
    cables = [(host, HOSTS + host // 128 * 8 + rail) for host in range(HOSTS) for rail in range(8)]
    cables += [(HOSTS + leaf, HOSTS + LEAVES + spine) for leaf in range(LEAVES) for spine in range(SPINES)]
    leaf = HOSTS + 5000 // 128 * 8
    storm = Storm("a1", 5000, {leaf: (5000, 1), HOSTS + LEAVES: (leaf, 2), 9: (None, None)})
    return Snapshot(dict(enumerate(devices)), np.array(cables), [Mark("a1", Health.CRITICAL, 5000)], [storm])


def opened(snapshot, tile):
    return draw_map(snapshot, DeviceRange.at(tile["group"]))


def test_eleven_thousand_devices_make_a_small_map_that_counts_them_all(large):
    drawn = draw_map(large)
    assert len(drawn["tiles"]) <= 3 * MOST_GROUPS
    assert len(json.dumps(drawn)) < 30_000
    assert sum(tile["devices"] for tile in drawn["tiles"]) == drawn["devices"] == 11_008
    assert sum(edge["links"] for edge in drawn["edges"]) == drawn["links"] == len(large.cables)
    assert drawn["counts"] == {"ok": 11_006, "unknown": 1, "warning": 0, "critical": 1}
    assert [tile["section"] for tile in drawn["tiles"] if tile["tier"] == "leaf"] == [f"rail {n}" for n in range(8)]


@pytest.mark.parametrize(("health", "name"), [("critical", "gpu5000"), ("unknown", "gpu17")])
def test_opening_the_groups_of_a_colour_leads_to_the_device(large, health, name):
    drawn = draw_map(large)
    for _ in range(4):
        [tile] = [tile for tile in drawn["tiles"] if tile["health"] == health]
        drawn = opened(large, tile) if tile["group"] else drawn
    assert (tile["label"], tile["group"]) == (name, None)
    assert {tile["tier"] for tile in drawn["tiles"]} == {"host", "leaf"}


def test_a_storm_is_drawn_between_groups_and_keeps_victims_with_no_known_path(large):
    drawn = draw_map(large)
    [storm], tiers = drawn["storms"], [tile["tier"] for tile in drawn["tiles"]]
    assert drawn["tiles"][storm["root"]]["alert_id"] == "a1"
    assert {(tiers[one], tiers[other]) for one, other in storm["arrows"]} == {("host", "leaf"), ("leaf", "spine")}
    assert [(step["hops"], step["names"]) for step in storm["steps"]] == [
        (1, ["leaf312"]),
        (2, ["spine0"]),
        (None, ["gpu9"]),
    ]


def test_a_group_that_is_no_longer_there_is_empty(large):
    assert draw_map(large, DeviceRange("host", "gpu5", "retired"))["tiles"] == []


def test_a_group_keeps_its_address_when_other_devices_come(large):
    tile = [tile for tile in draw_map(large)["tiles"] if tile["tier"] == "host"][3]
    grown = replace(large, devices=large.devices | {20_000: MappedDevice("a:new/host", "host", rack="a1")})
    assert opened(grown, tile)["tiles"] == opened(large, tile)["tiles"]


def test_only_a_group_that_is_a_range_is_named_as_one(large):
    labels = {tile["tier"]: tile["label"] for tile in reversed(draw_map(large)["tiles"])}
    assert labels == {"spine": "spine0 to spine15", "leaf": "leaf0, leaf8 and 78 more", "host": "r0 to r319"}


def test_groups_open_until_a_sought_device_shows(large):
    drawn = draw_map(large, sought=7777)
    tile = drawn["tiles"][drawn["sought"]]
    assert (tile["label"], tile["section"]) == ("gpu7777", "r1944")


@pytest.mark.slow
@given(
    st.lists(st.tuples(st.sampled_from(TIERS), st.none() | st.text("r1", max_size=3), st.integers(1, 90)), max_size=12)
)
def test_every_device_is_reached_once_by_opening_groups(racks):
    places = [(tier, rack or None) for tier, rack, count in racks for _ in range(count)]
    devices = {n: MappedDevice(f"d:%41{n}", tier, rack=rack) for n, (tier, rack) in enumerate(places)}
    snapshot = Snapshot(devices, np.empty((0, 2), int))

    def names(drawn):
        assert all(sum(tile["tier"] == tier for tile in drawn["tiles"]) <= MOST_UNFOLDED[tier] for tier in TIERS)
        for tile in drawn["tiles"]:
            yield from names(opened(snapshot, tile)) if tile["group"] else [tile["label"]]

    assert sorted(names(draw_map(snapshot))) == sorted(device.name for device in devices.values())
