import json
import logging
import shutil
import time

import pytest

from collector.alerting import announcements
from collector.alerting.notify import dispatch
from collector.alerting.notify.settings import NotifySettings
from collector.model.alert import rfc3339, unix_seconds
from collector.store.events import Event
from tests.harness import Clock, Collector
from tests.store.test_formats import WRITTEN_AT, restored
from tests.support import eventually
from tests.toy_fabric import BAD, toy_fabric
from tests.webhook import Webhook

pytestmark = pytest.mark.slow

DOWN = {"oper_up": 0}
# A leaf for each host, or their bad links would be one fault of a shared part.
APART = [(f"leaf{n}", "swp1", f"gpu{n:02}", "eth0") for n in range(1, 13)]


@pytest.fixture
def hook():
    with Webhook() as hook:
        yield hook


def config(*receivers, kind="webhooks"):
    listed = [{"url": each.url} if isinstance(each, Webhook) else each for each in receivers]
    return {"notify": {kind: listed}, "detectors": {"bad_link": {"hold_s": 30}}}


def told(hook, count):
    eventually(lambda: len(hook.received) >= count)
    return [(body["event"], body["alert"]["device"]) for body in hook.received]


def play(fabric, host, values, seconds=60):
    fabric.set(host, "eth0", values)
    fabric.play(seconds)


def is_emptied(fabric):
    return not fabric.collector.service.fabric_side.ledger.live.notices


def assert_rising(hook):
    """A receiver that drops whatever is not above all that it has seen would have kept every message."""
    sequences = [body["sequence"] for body in hook.received]
    assert sequences == sorted(set(sequences)) and sequences[-1] < 2**53


def flood(fabric, hosts=range(1, 12)):
    for host in hosts:
        fabric.set(f"gpu{host:02}", "eth0", BAD)
    fabric.play(60)


def severities(hook):
    return [body["alert"]["severity"] for body in hook.received]


def problems(fabric):
    return fabric.collector.http.get("/readyz").json()["problems"]


def test_a_webhook_hears_of_the_start_and_the_end_and_nothing_between(tmp_path, hook):
    with toy_fabric(tmp_path, config(hook)) as fabric:
        play(fabric, "gpu01", BAD, 200)
        play(fabric, "gpu01", {})
        assert told(hook, 2) == [("firing", "gpu01"), ("resolved", "gpu01")]
        assert hook.received[0]["alert"]["module_serial"] == "SN-gpu01-eth0"


def test_a_superseded_alert_names_its_heir(tmp_path, hook):
    with toy_fabric(tmp_path, config(hook)) as fabric:
        play(fabric, "gpu01", BAD)
        play(fabric, "gpu01", {"oper_up": 0})
        told(hook, 3)
        alerts = {(body["event"], body["alert"]["kind"]): body["alert"] for body in hook.received}
        assert alerts["resolved", "bad_link"]["superseded_by"] == alerts["firing", "link_down"]["id"]


def test_the_outbox_survives_a_restart_and_repeats_nothing(tmp_path, hook):
    with toy_fabric(tmp_path, config(hook)) as fabric:
        play(fabric, "gpu01", BAD)
        eventually(lambda: hook.received and is_emptied(fabric))
        hook.status = 503
        play(fabric, "gpu01", {})
        play(fabric, "gpu07", BAD)
    hook.status = 200
    with toy_fabric(tmp_path, config(hook), clock=fabric.collector.clock):
        events = told(hook, 4)
    assert events == [("firing", "gpu01"), ("resolved", "gpu01"), ("firing", "gpu07"), ("resolved", "gpu07")]
    assert_rising(hook)


def test_a_maintenance_window_holds_an_alert_back_only_while_it_lasts(tmp_path, hook):
    with toy_fabric(tmp_path, config(hook)) as fabric:
        window = {"device": "leaf1", "starts_at": rfc3339(fabric.collector.clock.now + 100), "duration": "1m"}
        fabric.collector.http.post("/api/v1/silences", json=window).raise_for_status()
        play(fabric, "gpu01", BAD, 200)
        assert [event for event, _ in told(hook, 3)] == ["firing", "silenced", "firing"]


def test_an_alert_that_was_paged_silenced_and_repaired_sends_its_end_also_after_a_restart(tmp_path, hook):
    with toy_fabric(tmp_path, config(hook)) as fabric:
        play(fabric, "gpu01", BAD)
        fabric.collector.http.post("/api/v1/silences", json={"device": "gpu01", "duration": "1h"}).raise_for_status()
        eventually(lambda: not fabric.collector.service.fabric_side.ledger.live.notices)
    with toy_fabric(tmp_path, config(hook), clock=fabric.collector.clock):
        assert [event for event, _ in told(hook, 3)] == ["firing", "silenced", "resolved"]


def test_a_new_receiver_is_told_what_is_already_firing_and_the_old_one_is_not(tmp_path, hook):
    with toy_fabric(tmp_path, config(hook)) as fabric:
        play(fabric, "gpu01", BAD)
        eventually(lambda: hook.received and not fabric.collector.service.fabric_side.ledger.live.notices)
    with Webhook() as added, Collector(tmp_path, config(hook, added), clock=fabric.collector.clock) as collector:
        assert told(added, 1) == [("firing", "gpu01")]
        eventually(lambda: not collector.service.fabric_side.ledger.live.notices)
    assert len(hook.received) == 1 and added.received[0]["alert"].keys() == hook.received[0]["alert"].keys()


def test_a_stuck_webhook_shows_in_readyz_and_holds_up_no_other(tmp_path, hook, monkeypatch):
    monkeypatch.setattr(dispatch, "_TIMEOUT_S", 2)
    with Webhook() as stuck, toy_fabric(tmp_path, config(stuck, hook)) as fabric:
        stuck.answering.clear()
        play(fabric, "gpu01", BAD)
        play(fabric, "gpu07", BAD)
        assert told(hook, 2) == [("firing", "gpu01"), ("firing", "gpu07")]
        assert list(eventually(lambda: problems(fabric))) == ["webhook_1"]
        assert stuck.received == []
        stuck.answering.set()
        eventually(lambda: ("firing", "gpu07") in told(stuck, 2) and not problems(fabric))


@pytest.mark.parametrize("status", [400, 413, 422])
def test_a_page_that_is_refused_once_comes_again_with_its_sequence(tmp_path, hook, status):
    hook.status_of = lambda body: None if hook.sent else status
    with toy_fabric(tmp_path, config(hook)) as fabric:
        play(fabric, "gpu01", DOWN)
        told(hook, 1)
        eventually(lambda: not problems(fabric))
    assert hook.sent == hook.received * 2 and severities(hook) == ["critical"]


def test_a_refused_page_holds_up_only_its_incident_and_shows_until_it_is_taken_also_after_a_restart(tmp_path, hook):
    hook.status_of = lambda body: "gpu01" in json.dumps(body["alert"]["faulty"]) and 400
    with toy_fabric(tmp_path, config(hook)) as fabric:
        play(fabric, "gpu01", BAD)
        play(fabric, "gpu01", {})
        play(fabric, "gpu07", BAD)
        play(fabric, "gpu07", {})
        assert told(hook, 2) == [("firing", "gpu07"), ("resolved", "gpu07")]
        assert "HTTP 400, will try again: warning bad_link at gpu01 eth0" in problems(fabric)["webhook_1"]
    with toy_fabric(tmp_path, config(hook), clock=fabric.collector.clock) as fabric:
        eventually(lambda: "gpu01" in problems(fabric)["webhook_1"])
        hook.status_of = lambda body: None
        assert told(hook, 4)[2:] == [("firing", "gpu01"), ("resolved", "gpu01")]
        eventually(lambda: is_emptied(fabric) and not problems(fabric))
    assert_rising(hook)


def test_an_alert_that_alertmanager_refuses_costs_no_other_its_page_or_its_renewal(tmp_path, hook):
    def devices():
        return {alert["labels"]["device"] for body in hook.received for alert in body}

    hook.status_of = lambda body: any(alert["labels"]["device"] == "gpu02" for alert in body) and 400
    with toy_fabric(tmp_path, config(hook, kind="alertmanagers"), APART) as fabric:
        flood(fabric, (1, 2, 7))
        eventually(lambda: devices() == {"gpu01", "gpu07"})
        hook.received.clear()
        fabric.play(70)
        eventually(lambda: devices() == {"gpu01", "gpu07"})
        assert "bad_link at gpu02" in problems(fabric)["alertmanager_1"]
        hook.status_of = lambda body: None
        eventually(lambda: "gpu02" in devices())
        fabric.play(70)
        eventually(lambda: not problems(fabric))


@pytest.mark.parametrize("restarts", [False, True])
def test_a_critical_page_overtakes_a_flood_and_sequences_still_rise(tmp_path, hook, restarts):
    hook.status = 503
    with toy_fabric(tmp_path, config(hook), APART) as fabric:
        flood(fabric)
        eventually(lambda: hook.sent)
        play(fabric, "gpu12", DOWN)
        if not restarts:
            hook.status = 200
            eventually(lambda: is_emptied(fabric))
    hook.status = 200
    with Collector(tmp_path, config(hook), clock=fabric.collector.clock):
        told(hook, 12)
    # The receiver may have acted on the message that it answered with 503, so that one is repeated first.
    assert hook.received[0]["sequence"] == hook.sent[0]["sequence"]
    assert hook.received[0]["alert"]["id"] == hook.sent[0]["alert"]["id"]
    assert severities(hook)[:3] == ["warning", "critical", "warning"]
    assert len({body["alert"]["id"] for body in hook.received}) == 12
    assert_rising(hook)


def test_a_critical_page_takes_the_earlier_messages_of_its_incident_ahead_with_it(tmp_path, hook, monkeypatch):
    monkeypatch.setattr(dispatch, "_TIMEOUT_S", 600)  # or a slow machine repeats the request that is held
    with toy_fabric(tmp_path, config(hook), APART) as fabric:
        hook.answering.clear()
        flood(fabric)
        eventually(lambda: hook.sent)
        play(fabric, "gpu12", BAD)
        play(fabric, "gpu12", DOWN)
        play(fabric, "gpu12", {}, 200)
        hook.answering.set()
        told(hook, 15)
    assert [(body["event"], body["alert"]["kind"]) for body in hook.received[1:5]] == [
        ("firing", "bad_link"),
        ("resolved", "bad_link"),
        ("firing", "link_down"),
        ("resolved", "link_down"),
    ]
    assert len({body["alert"]["incident_id"] for body in hook.received[1:5]}) == 1
    assert_rising(hook)


def test_a_full_outbox_keeps_critical_pages_and_what_still_fires_and_says_what_it_dropped(tmp_path, hook, monkeypatch):
    monkeypatch.setattr(announcements, "MOST_NOTICES", 4)
    hook.status = 503
    with toy_fabric(tmp_path, config(hook), APART) as fabric:
        play(fabric, "gpu12", DOWN)
        play(fabric, "gpu12", {}, 200)
        flood(fabric)
        for host in range(2, 12):
            fabric.set(f"gpu{host:02}", "eth0", {})
        fabric.play(60)
        assert "dropped, as the outbox is full: warning bad_link" in eventually(lambda: problems(fabric)["outbox"])
        eventually(lambda: len(fabric.collector.service.fabric_side.ledger.live.notices) == 7)
        hook.status = 200
        assert ("firing", "gpu01") in told(hook, 7)
        assert severities(hook)[:2] == ["critical", "critical"]
        fabric.play(700)
        eventually(lambda: not problems(fabric))


@pytest.mark.parametrize("loss", ["an old alerts.db", "no alerts.db", "an old directory", "no directory"])
def test_a_sequence_is_not_used_again_after_the_store_is_set_back(tmp_path, hook, loss):
    data, old = tmp_path / "data", tmp_path / "old"
    with toy_fabric(data, config(hook)) as fabric:
        play(fabric, "gpu01", BAD)
        eventually(lambda: hook.received and is_emptied(fabric))
    shutil.copytree(data, old)
    with toy_fabric(data, config(hook), clock=fabric.collector.clock) as fabric:
        play(fabric, "gpu07", BAD)
        eventually(lambda: len(hook.received) == 3 and is_emptied(fabric))
    (data / "alerts.db").unlink()
    if loss == "an old alerts.db":
        shutil.copy(old / "alerts.db", data)
    elif loss.endswith("directory"):
        shutil.rmtree(data)
        if loss == "an old directory":
            shutil.copytree(old, data)
    with toy_fabric(data, config(hook), clock=fabric.collector.clock) as fabric:
        fabric.set("leaf2", "swp12", DOWN)
        play(fabric, "gpu12", DOWN)
        eventually(lambda: "critical" in severities(hook))
    assert_rising(hook)


def test_notices_and_a_cursor_of_format_3_carry_on_with_their_sequences(tmp_path, hook):
    with Collector(restored("format-3", tmp_path), clock=Clock(WRITTEN_AT)) as collector:
        [alert] = collector.alerts(device="leaf01")
        [receiver] = dispatch.receiver_keys(NotifySettings(webhooks=[{"url": hook.url}]))
        events = [Event("cursor", receiver, {"sequence": 6}), Event("announced", alert["id"], alert)]
        for sequence, event in ((6, "firing"), (7, "resolved"), (8, "firing")):
            notice = {"sequence": sequence, "at": WRITTEN_AT, "event": event, "alert": alert}
            events.append(Event("notice", f"{sequence:016d}", notice))
        collector.service.fabric_side.ledger.store.apply(events)
    with Collector(tmp_path, config(hook), clock=collector.clock):
        told(hook, 2)
    assert [(body["sequence"], body["event"]) for body in hook.received[:2]] == [(7, "resolved"), (8, "firing")]


def test_the_end_of_an_alert_is_repeated_to_alertmanager_for_five_minutes(tmp_path, hook):
    with toy_fabric(tmp_path, config(hook, kind="alertmanagers")) as fabric:

        def ends_in_resend(after_s):
            """An end must be past by the receiver's clock, which is the real one."""
            hook.received.clear()
            fabric.play(after_s)
            return lambda: [[unix_seconds(each["endsAt"]) < time.time() for each in body] for body in hook.received]

        play(fabric, "gpu01", BAD)
        play(fabric, "gpu01", {})
        eventually(lambda: any(hook.received) and is_emptied(fabric))
        sent = ends_in_resend(120)
        eventually(lambda: [True] in sent())
        sent = ends_in_resend(300)
        eventually(lambda: [] in sent())


@pytest.mark.parametrize("kind", ["webhooks", "alertmanagers"])
def test_no_secret_of_a_receiver_reaches_a_log_a_reply_or_the_disk(tmp_path, hook, caplog, kind):
    caplog.set_level(logging.DEBUG, "collector")
    (token := tmp_path / "token").write_text("s3cret-token")
    hook.status, hook.reply = 500, b'{"error": "s3cret-token is wrong"}'
    receiver = {"url": f"{hook.url}/s3cret-path", "token_file": token}
    with toy_fabric(tmp_path / "data", config(receiver, kind=kind)) as fabric:
        play(fabric, "gpu01", BAD)
        eventually(lambda: problems(fabric))
        replies = [fabric.collector.http.get(path).text for path in ("/readyz", "/metrics", "/api/v1/alerts")]
    assert hook.headers[0]["Authorization"] == "Bearer s3cret-token"
    assert "HTTP 500" in caplog.text
    stored = [path.read_text("latin-1") for path in (tmp_path / "data").rglob("*") if path.is_file()]
    assert not any("s3cret" in text for text in (caplog.text, repr(fabric.collector.config), *replies, *stored))
