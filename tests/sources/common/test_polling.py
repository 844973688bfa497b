"""What every polled source shares: its state, its limits and its credentials."""

import asyncio
import base64

import pytest
from pydantic import ValidationError

from collector.model.component_health import ComponentHealth
from collector.sources.common.http import HttpSource, SourceError, bounded, exchange, open_client
from collector.sources.common.polling import PolledSource
from tests.daemon.processes import plain_device, plain_report
from tests.webhook import Webhook

pytestmark = pytest.mark.anyio


async def post(source, most_bytes=1 << 20):
    async with open_client(source) as client, exchange(client, source.timeout_s, "POST", source.url, json={}) as reply:
        return b"".join([chunk async for chunk in bounded(reply.aiter_bytes(), most_bytes)])


async def test_a_source_is_not_ready_until_it_is_read_and_each_failure_shows_until_the_next_good_poll():
    outcomes = [[plain_report(plain_device("leaf1"), 1)], SourceError("HTTP 503"), KeyError("s3cret"), []]

    class Poller:
        async def poll(self, now):
            if isinstance(outcome := outcomes.pop(0), Exception):
                raise outcome
            return outcome

    health, submitted = ComponentHealth(), asyncio.Queue()
    source = PolledSource("ufm_1", Poller(), submitted.put, health, lambda: 7.0)
    problems = [health.problems["ufm_1"]]
    while outcomes:
        await source.poll()
        problems.append(health.problems["ufm_1"])
    assert problems == ["not read yet", None, "HTTP 503", "a poll failed with KeyError; see the log", None]
    assert (submitted.qsize(), source.devices, source.succeeded_at) == (1, 1, 7)


async def test_credentials_are_read_from_their_files_at_each_poll(tmp_path):
    secret = tmp_path / "secret"
    with Webhook() as server:
        for token in ("first", "renewed"):
            secret.write_text(token)
            await post(HttpSource(url=server.url, token_file=secret))
        await post(HttpSource(url=server.url, username="noc", password_file=secret))
    basic = f"Basic {base64.b64encode(b'noc:renewed').decode()}"
    assert [each["Authorization"] for each in server.headers] == ["Bearer first", "Bearer renewed", basic]


async def test_a_reply_that_is_too_large_or_too_slow_is_refused():
    with Webhook() as server:
        server.reply = b"x" * 100
        with pytest.raises(SourceError, match="over the limit"):
            await post(HttpSource(url=server.url), most_bytes=99)
        server.answering.clear()
        with pytest.raises(SourceError, match=r"no whole reply within 0\.2 s"):
            await post(HttpSource(url=server.url, timeout_s=0.2))
        server.answering.set()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("prometheus:9090", "http://HOST:PORT"),
        ("http://noc:s3cret@prometheus", "not in the url"),
        ({"url": "http://prometheus", "username": "noc"}, "password_file"),
        ({"url": "https://prometheus", "key": "k"}, "without cert"),
    ],
)
async def test_unusable_settings_are_named_without_their_secret(settings, message):
    with pytest.raises(ValidationError, match=message) as refusal:
        HttpSource.model_validate(settings)
    assert "s3cret" not in str(refusal.value)
