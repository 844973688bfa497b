import json
import random

import pytest

from collector.alerting.live_state import LiveState
from collector.alerting.notify.queue import GIVE_UP_AFTER_S, PERSISTENT_REFUSALS, DeliveryQueue
from collector.alerting.outbox import Notice, OutboxCursor


class Line:
    """An outbox with one webhook, driven as its sender drives it."""

    def __init__(self):
        self.live, self.now, self.last = LiveState(), 0.0, 0
        self.live.apply([OutboxCursor(0, (), 0, 0).stored("hook")])
        self.restart()

    def restart(self):
        self.queue = DeliveryQueue(self.live, "hook")

    def save(self):
        event = self.queue.cursor.stored("hook")
        self.live.apply([event._replace(data=json.loads(json.dumps(event.data)))])

    def add(self, name, severity="warning", event="firing", **fields):
        self.last += 1
        alert = {
            "id": name,
            "incident_id": name,
            "severity": severity,
            "kind": "bad_link",
            "device": name,
            "port": None,
        }
        self.live.apply([(notice := Notice(self.last, 0.0, event, alert | fields)).stored()])
        return notice

    def send(self, status_of=lambda notice: 200):
        """The notice, its sequence and the reply; None if nothing is due."""
        self.now += 1
        if not (batch := self.queue.next_batch(self.now, 1)):
            return None
        if not (sequence := self.queue.usable_sequence(batch[0])):
            sequence = self.last = self.last + 1
        self.queue.sending(batch[0], sequence)
        self.save()
        if (status := status_of(batch[0])) == 200:
            self.queue.accepted(batch)
        elif status == 400:
            self.queue.refused(batch, status, self.now)
        return batch[0], sequence, status

    def taken(self, sends, status_of=lambda notice: 200):
        return [sent[0] for _ in range(sends) if (sent := self.send(status_of)) and sent[2] == 200]


@pytest.mark.parametrize("seed", range(20))
def test_through_refusals_lost_replies_and_crashes_a_strict_receiver_gets_each_notice_once_and_in_order(seed):
    chance, line, added, kept, meanings = random.Random(seed), Line(), [], [], {}

    def exchange(statuses):
        if sent := line.send(lambda notice: 400 if notice not in kept and 400 in statuses else statuses[-1]):
            notice, sequence, status = sent
            assert meanings.setdefault(sequence, notice) == notice
            # 504: it took the message, but the reply was lost.
            if status in (200, 504) and sequence > highest[0]:
                highest[0] = sequence
                kept.append(notice)

    highest = [0]
    for step in range(300):
        if chance.random() < 0.5:
            severity, event = chance.choice(["warning", "critical"]), chance.choice(["firing", "resolved"])
            added.append(line.add(f"a{step}", severity, event, incident_id=f"i{chance.randrange(25)}"))
        exchange(chance.choices([[200], [400, 200], [503], [504]], [5, 1, 1, 1])[0])
        if chance.random() < 0.1:
            line.restart()
        if chance.random() < 0.1:
            owed = line.live.owed("hook", line.live.cursors["hook"])
            line.live.apply([each.removed() for each in line.live.notices.values() if each not in owed])
    for _ in range(400):
        exchange([200])
    assert sorted(kept) == added
    for incident in {each.alert["incident_id"] for each in added}:
        told = [each for each in kept if each.alert["incident_id"] == incident]
        assert told == sorted(told)
    assert line.queue.cursor.beyond == () and line.queue.problem() is None


def test_a_storm_waits_neither_for_the_symptoms_that_it_ends_nor_for_a_flood_of_other_critical_pages():
    line = Line()
    for number in range(1000):
        line.add(f"link{number}", "critical")
        line.add(f"symptom{number}")
        line.add(f"symptom{number}", event="resolved", superseded_by="storm")
    line.send()
    storm = line.add("storm", "critical", kind="pause_storm")
    assert line.taken(1) == [storm]


def test_the_end_of_a_superseded_alert_waits_for_a_refused_heir():
    line = Line()
    heir, end = line.add("heir", "critical"), line.add("old", event="resolved", superseded_by="heir")
    assert line.taken(2, lambda notice: 400 if notice == heir else 200) == []
    assert line.taken(30) == [heir, end]


def test_a_warning_that_is_always_refused_does_not_keep_back_its_critical_page():
    line = Line()
    line.add("link")
    page = line.add("link", "critical")
    assert line.taken(100, lambda notice: 200 if notice.is_critical else 400) == [page]
    assert line.queue.problem() is None and line.taken(100) == []


def test_a_receiver_that_refuses_everything_for_a_long_time_still_gets_a_page_before_its_end():
    line = Line()
    notices = [line.add("link", "critical"), line.add("link", "critical", "resolved")]
    assert line.taken(1000, lambda notice: 400) == []
    assert line.taken(30) == notices


def test_a_refused_notice_is_given_up_only_after_a_day_and_once_its_alert_is_over():
    line = Line()
    page = line.add("link", "critical")
    line.live.announced["link"] = page.alert
    line.taken(20 * PERSISTENT_REFUSALS, lambda notice: 400)
    assert not line.queue.give_up(page, 2 * GIVE_UP_AFTER_S)
    line.live.announced.clear()
    assert not line.queue.give_up(page, GIVE_UP_AFTER_S / 2) and line.queue.problem()
    assert line.queue.give_up(page, 2 * GIVE_UP_AFTER_S) and not line.queue.problem()


def test_the_cursor_stays_short_while_a_refused_notice_waits():
    line = Line()
    stuck = line.add("stuck")
    for number in range(200):
        line.add(f"link{number}")
    assert len(line.taken(300, lambda notice: 400 if notice == stuck else 200)) == 200
    assert len(line.queue.cursor.beyond) == 1
