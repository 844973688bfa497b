from collections import Counter

from collector.wire.schedule import next_sample_at

NOW = 1_800_000_003.21


def test_a_device_keeps_its_slot():
    first = next_sample_at("gpu1", 10, NOW)
    assert 0 < first - NOW <= 10
    assert next_sample_at("gpu1", 10, first) == first + 10


def test_a_fleet_spreads_evenly_over_the_half_seconds():
    slots = Counter(next_sample_at(f"gpu{number:04}", 10, NOW) % 10 for number in range(2000))
    assert set(slots) == {slot / 2 for slot in range(20)}
    assert max(slots.values()) < 150
