import random

from collector.model.stretches import MOST_STRETCHES, Stretch, bounded


def test_the_record_is_bounded_and_never_turns_a_faulty_time_place_or_severity_clean():
    rng, time, kept, given = random.Random(4), 0.0, (), []
    for _ in range(3 * MOST_STRETCHES):
        since = time + rng.choice([0, 30, 600, 7200])
        time = since + rng.uniform(1, 100)
        places = tuple(sorted(rng.sample(range(500), rng.choice([1, 2, 300]))))
        given.append(Stretch(since, time, rng.choice(["warning", "critical"]), places, len(given)))
        kept = bounded((*kept, given[-1]))
    assert len(kept) <= MOST_STRETCHES and sum(len(each.places) for each in kept) <= 20_000
    for stretch in given:
        [cover] = [each for each in kept if each.since <= stretch.since and stretch.until <= each.until]
        assert set(stretch.places) <= set(cover.places) and stretch.affected <= cover.affected
        assert cover.severity in ("critical", stretch.severity)


def test_the_longest_clean_times_are_the_last_to_go():
    times = [100.0 * n + 86_400 * (n > 3) for n in range(2 * MOST_STRETCHES)]
    kept = bounded(tuple(Stretch(time, time + 10, "warning", (0,), 0) for time in times))
    assert not any(each.overlaps(400, 86_400) for each in kept)
