"""Many alerts beside many silences, in a real process. benchmarks/alert_flood.py has the times."""

import threading

import pytest

from benchmarks.alert_flood import measure
from collector.alerting import ledger
from collector.alerting.silences import Silence
from collector.service.worker import Worker

pytestmark = pytest.mark.slow

ALERTS, SILENCES = 300, 20


def count_the_work(figures):
    figures |= {"matches": 0, "matches_on_the_loop": 0, "looks_at_every_alert": 0, "offers_to_give_way": 0}
    covered, announcements, give_way = Silence.covered, ledger.announcements, Worker.give_way

    def counted_match(*arguments):
        figures["matches_on_the_loop" if threading.current_thread() is threading.main_thread() else "matches"] += 1
        return covered(*arguments)

    def counted_look(live, *arguments):
        figures["looks_at_every_alert"] += bool(live.firing)
        return announcements(live, *arguments)

    def counted_offer(worker):
        figures["offers_to_give_way"] += 1
        give_way(worker)

    Silence.covered, ledger.announcements, Worker.give_way = counted_match, counted_look, counted_offer


def test_a_flood_is_paged_whole_with_each_silence_matched_once_and_off_the_event_loop():
    figures = measure(ALERTS, SILENCES, count_the_work)
    assert figures["notified"] == ALERTS
    assert (figures["matches"], figures["matches_on_the_loop"]) == (ALERTS * SILENCES, 0)
    assert figures["looks_at_every_alert"] < ALERTS / 5
    assert figures["offers_to_give_way"] >= 4 * ALERTS  # as each is found, raised, followed and advised
