"""The slowdown that a job's traffic shows, where nothing else speaks for or against it."""

from types import SimpleNamespace

import numpy as np
import pytest

from collector.answers.impact.cost import JobCost
from collector.answers.impact.pace import JobPace
from collector.answers.impact.turns import Turns
from collector.model.alert import unix_seconds
from collector.model.history import Minutes

START, HOSTS = 1_800_000_000.0, [f"gpu{number}" for number in range(8)]
GAP = np.nan


def course(*stages):
    """Each is minutes and a pace."""
    return np.tile(np.concatenate([np.full(minutes, 100.0 * pace) for minutes, pace in stages]), (len(HOSTS), 1))


def judged(gbps, shared=(), interval_s=10):
    until = START + 60 * gbps.shape[1]
    pace = JobPace(Minutes(HOSTS[: len(gbps)], START, gbps, 0 * gbps, {}, set()), shared, interval_s, until)
    past = SimpleNamespace(paths=SimpleNamespace(longest_interval_s=interval_s))
    return JobCost(pace, Turns(past, pace, None), [], gpus=60, is_job=True).to_json()


def minute_of(stamp):
    return (unix_seconds(stamp) - START) / 60


EVALUATION, CHECKPOINT = ((20, 1), (8, 0.3)), ((10, 1), (2, 0))
COURSES = {
    "steady": ([(30, 1)], 0),
    "slowed": ([(30, 1), (30, 0.72)], 0.28),
    "slowed twice": ([(30, 1), (30, 0.8), (30, 0.4)], 0.4),
    "slowed for hours, and recovered": ([(60, 1), (120, 0.7), (30, 1)], 0.3),
    "slowed across a gap": ([(20, 1), (10, GAP), (20, 0.5)], 0.5),
    "slowed, and then ended": ([(20, 1), (20, 0.5), (20, 0)], 0.5),
    "slowed between checkpoints": ([*CHECKPOINT * 3, (5, 1), *((10, 0.7), (2, 0)) * 3, (5, 0.7)], 0.3),
    "slowed between bursts": ([*((9, 1), (1, 4)) * 3, *((9, 0.7), (1, 4)) * 3, (5, 0.7)], 0.3),
    "starts slowly": ([(5, 0), (3, 0.2), (30, 1)], 0),
    "starts with a benchmark": ([(6, 2), (60, 1)], 0),
    "checkpoints": ([*CHECKPOINT * 4], 0),
    "writes for long": ([(30, 1), (10, 3), (30, 1)], 0),
    "evaluates": ([*EVALUATION * 3, (10, 1)], 0),
    "speeds up": ([(30, 1), (30, 1.5)], 0),
    "ended": ([(30, 1), (120, 0)], 0),
    "idles between two runs": ([(30, 1), (120, 0), (30, 1)], None),
    "is evaluating again": ([*EVALUATION * 2], None),
    "paused and changed phase": ([(30, 1), (3, 0), (30, 0.6)], None),
    "has only begun": ([(5, 1)], None),
    "sends nothing": ([(30, 0)], None),
    "sends now and then": ([*((1, 1), (4, 0)) * 9], None),
    "was not watched": ([(30, GAP)], None),
}


@pytest.mark.parametrize(("stages", "slowdown"), COURSES.values(), ids=COURSES)
def test_only_a_lasting_fall_is_a_slowdown(stages, slowdown):
    answer = judged(course(*stages))
    assert answer["slowdown"] == slowdown
    assert ("cannot be told" in answer["pace"]) == (slowdown is None)


def test_a_slowdown_has_its_start_and_its_cost_and_is_called_an_estimate():
    answer = judged(course((30, 1), (30, 0.72)))
    assert (minute_of(answer["slowdown_since"]), answer["slowdown_until"], answer["gpu_hours_lost"]) == (30, None, 8.4)
    assert answer["pace"].startswith("The job has been 28% slower since 2027-01-15 08:30 UTC. That is 8.4 GPU-hours so")
    assert "estimate from traffic" in answer["pace"]


@pytest.mark.parametrize(("shared", "slowdown"), [((), None), (HOSTS[:4], 0), (HOSTS, None)])
def test_a_tenant_that_leaves_is_no_slowdown(shared, slowdown):
    gbps = course((40, 1))
    gbps[:4, :20] *= 2
    assert judged(gbps, shared)["slowdown"] == slowdown


def test_one_node_has_no_pace():
    assert judged(course((20, 1), (20, 0.5))[:1])["slowdown"] is None


def test_samples_may_be_minutes_apart():
    gbps = course((40, 1), (40, 0.6))
    gbps[:, np.arange(80) % 5 != 4] = GAP
    answer = judged(gbps, interval_s=300)
    assert (answer["slowdown"], answer["gpu_hours_lost"]) == (0.4, 16)


@pytest.mark.parametrize("seed", range(24))
def test_steps_that_beat_against_the_samples_are_seen_through(seed):
    rng = np.random.default_rng(seed)
    step_s, duty, slowdown = rng.uniform(5, 40), rng.uniform(0.5, 0.9), rng.uniform(0.2, 0.7) * (seed % 3 > 0)
    seconds = np.arange(1800)
    steps = rng.random() + np.cumsum(np.where(seconds < 900, 1, 1 - slowdown)) / step_s
    sent = np.floor(steps) + np.minimum(steps % 1 / duty, 1)
    by_minute = np.diff(sent[::60]) * rng.normal(1, 0.02, (len(HOSTS), 29))
    answer = judged(100 * by_minute)
    assert answer["slowdown"] == pytest.approx(slowdown, abs=0.05)
    assert not slowdown or abs(minute_of(answer["slowdown_since"]) - 15) <= 2
