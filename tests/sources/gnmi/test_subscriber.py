import asyncio

import grpc
import pytest
import trustme
from gnmi_pb import gnmi_pb2 as pb
from pydantic import ValidationError

from collector.model.errors import InputError
from collector.sources.gnmi import connection
from collector.sources.gnmi.settings import GnmiSettings
from collector.sources.gnmi.subscriber import MAX_QUEUED_REPORTS, Subscriptions
from tests.sources.gnmi.targets import SWP1, SYNC, T0, notification, plain, sending, serving, subscribed, until

pytestmark = pytest.mark.anyio
SECRET = "correct horse"


def sample(step):
    return notification(SWP1, {"state/counters/in-octets": step}, T0 + 10 * step)


def error_of(subscriptions, index=0):
    return until(lambda: subscriptions.status()[index].last_error)


def fed_by(queue):
    async def subscribe(request, context):
        yield sample(0)
        yield SYNC
        while (response := await queue.get()) is not None:
            yield response
        await context.abort(grpc.StatusCode.UNAVAILABLE, "restarting")

    return subscribe


async def test_it_asks_for_samples_at_the_interval_on_one_stream_for_each_database():
    requests = []

    async def subscribe(request, context):
        requests.append(request)
        yield SYNC

    async with serving(subscribe) as address, subscribed(plain(address, profile="sonic", interval_s=5)):
        await until(lambda: len(requests) == 4)
    assert {request.prefix.target for request in requests} == {"COUNTERS_DB", "APPL_DB", "STATE_DB", "CONFIG_DB"}
    assert {(request.mode, request.encoding) for request in requests} == {(pb.SubscriptionList.STREAM, pb.JSON_IETF)}
    asked = {(each.mode, each.sample_interval) for request in requests for each in request.subscription}
    assert asked == {(pb.SAMPLE, 5 * 10**9)}


@pytest.mark.slow
async def test_each_sample_is_one_report_and_a_stream_that_falls_silent_gives_none():
    queue, now = asyncio.Queue(), [T0]
    async with serving(fed_by(queue)) as address, subscribed(plain(address), clock=lambda: now[0]) as (subs, reports):
        for step in (1, 2, 3):
            await until(lambda step=step: len(reports) == step)
            now[0] += 10
            queue.put_nowait(notification(SWP1, {"state/oper-status": "UP"}, now[0]))
            queue.put_nowait(sample(step))
        await until(lambda: len(reports) == 4)
        assert subs.status()[0][:4] == ("leaf1", True, None, 7)
        now[0] += 32
        assert await error_of(subs) == "nothing received for 32 s"
        assert not subs.status()[0].up
        assert [report.port_values(0)["rx_bytes"] for report in reports] == [0, 1, 2, 3]


async def test_it_reconnects_with_the_same_declaration():
    queue = asyncio.Queue()
    async with serving(fed_by(queue)) as address, subscribed(plain(address)) as (subscriptions, reports):
        await until(lambda: reports)
        queue.put_nowait(None)
        assert await error_of(subscriptions) == "UNAVAILABLE: restarting"
        await until(lambda: len(reports) == 2)
        assert reports[1].declaration is reports[0].declaration
        assert subscriptions.status()[0][1:3] == (True, None)


async def test_under_back_pressure_samples_queue_and_then_merge():
    queue, taken, release = asyncio.Queue(), [], asyncio.Event()

    async def submit(report):
        taken.append(report.port_values(0)["rx_bytes"])
        await release.wait()

    async with serving(fed_by(queue)) as address, subscribed(plain(address), submit=submit) as (subscriptions, _):
        await until(lambda: taken)
        for step in range(1, 21):
            queue.put_nowait(sample(step))
        await until(lambda: subscriptions.status()[0].updates == 21)
        assert subscriptions.status()[0].merged_samples == 19 - MAX_QUEUED_REPORTS
        release.set()
        queue.put_nowait(sample(21))
        await until(lambda: taken[-1] == 20)
    assert taken == [*range(MAX_QUEUED_REPORTS + 1), 20]


@pytest.mark.parametrize("before_refusing", [[], [sample(0)]])
async def test_a_path_that_the_target_lacks_costs_only_its_own_values(before_refusing):
    async def subscribe(request, context):
        for response in before_refusing:
            yield response
        if any(each.path.elem[0].name == "qos" for each in request.subscription):
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "no such path")
        yield sample(0)
        yield SYNC

    async with serving(subscribe) as address, subscribed(plain(address)) as (subscriptions, reports):
        await until(lambda: reports)
        (status,) = subscriptions.status()
    assert status.up and status.last_error.startswith("/qos/") and status.last_error.endswith("no such path")


async def test_bad_targets_are_down_with_their_reasons_and_a_good_one_reports(monkeypatch):
    monkeypatch.setattr(connection, "MAX_MESSAGES_PER_INTERVAL", 50)
    many_ports = {f"interface[name=swp{port}]/state/oper-status": "UP" for port in range(2049)}
    behaviour = {
        "good": [sample(0), SYNC],
        "flood": [sample(0)] * 100,
        "huge": [notification("/interfaces", many_ports), SYNC],
        "foreign": [notification("/other", {"leaf": 1}), SYNC],
    }

    async def subscribe(request, context):
        if request.prefix.target not in behaviour:
            await context.abort(grpc.StatusCode.NOT_FOUND, "who?")
        for response in behaviour[request.prefix.target]:
            yield response

    async with serving(subscribe) as address:
        targets = [plain(address, name, path_target=name) for name in (*behaviour, "unknown")]
        async with subscribed(*targets) as (subscriptions, reports):
            for index, reason in enumerate(["50 messages", "2049 ports", "no leaf", "every path was refused"], 1):
                assert reason in await error_of(subscriptions, index)
            await until(lambda: reports)
            assert [status.up for status in subscriptions.status()] == [True, False, False, False, False]
    assert {report.declaration.device for report in reports} == {"good"}


async def test_mutual_tls_and_a_login_whose_password_no_error_repeats(tmp_path, monkeypatch, caplog):
    authority = trustme.CA()
    server, client = authority.issue_cert("leaf1.test"), authority.issue_cert("collector.test")
    files = {"ca": authority.cert_pem, "cert": client.cert_chain_pems[0], "key": client.private_key_pem}
    for name, blob in files.items():
        blob.write_to_path(tmp_path / name)
    (tmp_path / "password").write_text(SECRET + "\r\n")
    monkeypatch.setenv("WRONG_PASSWORD", "stale " + SECRET)
    credentials = grpc.ssl_server_credentials(
        [(server.private_key_pem.bytes(), server.cert_chain_pems[0].bytes())], authority.cert_pem.bytes(), True
    )

    async def subscribe(request, context):
        login = dict(context.invocation_metadata())
        if (login["username"], login["password"]) != ("monitor", SECRET):
            await context.abort(grpc.StatusCode.UNAUTHENTICATED, f"refused {login['password']}")
        yield sample(0)
        yield SYNC

    async with serving(subscribe, credentials) as address:
        tls = {name: tmp_path / name for name in files} | {"server_name": "leaf1.test"}
        common = {"address": address, "tls": tls, "username": "monitor"}
        good = common | {"name": "good", "password_file": tmp_path / "password"}
        wrong = common | {"name": "wrong", "password_env": "WRONG_PASSWORD"}
        async with subscribed(good, wrong) as (subscriptions, reports):
            await until(lambda: reports)
            assert await error_of(subscriptions, 1) == "UNAUTHENTICATED: refused ***"
    assert "refused ***" in caplog.text and SECRET not in caplog.text


async def test_there_is_no_falling_back_to_plaintext():
    async with serving(sending(sample(0), SYNC)) as address:
        async with subscribed({"name": "leaf1", "address": address}) as (subscriptions, reports):
            assert (await error_of(subscriptions)).startswith("UNAVAILABLE")
        assert not reports


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"profile": "junos"}, "none of arista"),
        ({"username": "u", "password_env": "FABRICWATCH_TEST_UNSET"}, "FABRICWATCH_TEST_UNSET is not set"),
        ({"username": "u", "password_file": "no-such-file"}, "no-such-file: No such file"),
        ({"username": " monitor"}, "starts with a space"),
        ({"tls": {"ca": __file__}}, "is not a readable PEM certificate"),
        ({"tls": {"cert": __file__, "key": __file__}}, "unencrypted key"),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(settings, message):
    with pytest.raises(InputError, match=f"gNMI target leaf1: .*{message}"):
        Subscriptions(GnmiSettings(targets=[{"name": "leaf1", "address": "127.0.0.1:1"} | settings]), None)


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ([plain("127.0.0.1:1", password=SECRET)], "give password_env or password_file"),
        ([plain(f"admin:{SECRET}@127.0.0.1:1")], "credentials go in"),
        ([plain("127.0.0.1:1", tls={"ca": "ca.pem"})], "exclude each other"),
        ([plain("127.0.0.1")], "HOST:PORT"),
        ([plain("127.0.0.1:1"), plain("127.0.0.1:2", "LEAF1.example")], "listed twice"),
    ],
)
def test_bad_settings_are_named_without_their_secrets(targets, message):
    with pytest.raises(ValidationError, match=message) as error:
        GnmiSettings(targets=targets)
    assert SECRET not in str(error.value)


async def test_a_stop_is_not_lost_when_the_connection_fails_at_that_moment(monkeypatch):
    connections = []

    async def refuse_on_being_cancelled(self, *_):
        connections.append(self)
        try:
            await asyncio.Event().wait()
        finally:
            raise InputError("connection refused")

    def open_one_stream(self, tasks):
        tasks.create_task(refuse_on_being_cancelled(self))

    monkeypatch.setattr("collector.sources.gnmi.streams.Streams.open", open_one_stream)
    running = asyncio.create_task(Subscriptions(GnmiSettings(targets=[plain("127.0.0.1:1")]), None, lambda: T0).run())
    await until(lambda: connections)
    running.cancel()
    await until(lambda: running.done() or len(connections) > 1)
    assert running.cancelled()
