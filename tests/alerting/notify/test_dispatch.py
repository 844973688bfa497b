import logging
import time

import pytest

from collector.alerting.notify import dispatch
from collector.model.alert import rfc3339, unix_seconds
from tests.harness import Collector
from tests.support import eventually
from tests.toy_fabric import BAD, toy_fabric
from tests.webhook import Webhook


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
        eventually(lambda: any(fabric.collector.service.fabric_side.ledger.live.cursors.values()))
        hook.status = 503
        play(fabric, "gpu01", {})
        play(fabric, "gpu07", BAD)
    hook.status = 200
    with toy_fabric(tmp_path, config(hook), clock=fabric.collector.clock):
        events = told(hook, 4)
    assert events == [("firing", "gpu01"), ("resolved", "gpu01"), ("firing", "gpu07"), ("resolved", "gpu07")]
    assert [body["sequence"] for body in hook.received] == [1, 2, 3, 4]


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


def test_a_message_that_is_refused_does_not_block_the_next(tmp_path, hook):
    with toy_fabric(tmp_path, config(hook)) as fabric:
        hook.status = 400
        play(fabric, "gpu01", BAD)
        assert "dropped" in eventually(lambda: problems(fabric))["webhook_1"]
        hook.status = 200
        play(fabric, "gpu07", BAD)
        assert told(hook, 1) == [("firing", "gpu07")]


def test_the_end_of_an_alert_is_repeated_to_alertmanager_for_five_minutes(tmp_path, hook):
    with toy_fabric(tmp_path, config(hook, kind="alertmanagers")) as fabric:

        def ends_in_resend(after_s):
            """An end must be past by the receiver's clock, which is the real one."""
            hook.received.clear()
            fabric.play(after_s)
            return lambda: [[unix_seconds(each["endsAt"]) < time.time() for each in body] for body in hook.received]

        play(fabric, "gpu01", BAD)
        play(fabric, "gpu01", {})
        eventually(
            lambda: (
                any(fabric.collector.service.fabric_side.ledger.live.cursors.values())
                and not fabric.collector.service.fabric_side.ledger.live.notices
            )
        )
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
