from contextlib import ExitStack

import pytest

from collector.service.config import Config
from tests.harness import Clock, Collector
from tests.sources.infiniband.fabrics import T0, ufm_csv
from tests.support import eventually
from tests.webhook import Webhook


@pytest.fixture
def endpoints():
    with ExitStack() as stack:
        yield [stack.enter_context(Webhook(reply=ufm_csv().encode())) for _ in range(2)]


def reload(collector, *sources):
    config = Config.model_validate(collector.config.model_dump(exclude_unset=True) | {"ufm": list(sources)})
    collector.daemon.read_config = lambda: config
    collector.run(collector.daemon.reload())
    assert "config" not in collector.http.get("/readyz").json()["problems"]


def reporters(collector):
    collector.run(collector.service.port_side.forget_evicted())
    collector.feed()
    return set(collector.service.port_side.stage.devices.reporters)


def test_a_source_that_stays_keeps_its_name_and_its_devices_and_the_last_one_leaves_no_page(endpoints, tmp_path):
    first, second = endpoints
    with Collector(tmp_path, {"ufm": [first.url, second.url]}, clock=Clock(T0)) as collector:
        polled = collector.service.port_side.fetched.polled
        eventually(lambda: all(each.devices for each in polled) and len(reporters(collector)) == 5)
        reload(collector, second.url)
        assert collector.service.port_side.fetched.polled == polled[1:] and len(second.headers) == 1
        assert "ufm_1" not in collector.http.get("/metrics").text and len(reporters(collector)) == 5

        reload(collector)
        assert reporters(collector) == set()
        for _ in range(80):
            collector.advance(15)
        assert collector.alerts() == []


def test_a_source_that_has_failed_since_the_start_takes_its_devices_along(endpoints, tmp_path):
    config, clock = {"ufm": endpoints[0].url}, Clock(T0)
    with Collector(tmp_path, config, clock=clock) as collector:
        eventually(lambda: len(reporters(collector)) == 5)
    endpoints[0].status = 503
    with Collector(tmp_path, config, clock=clock) as collector:
        assert len(reporters(collector)) == 5
        reload(collector)
        assert reporters(collector) == set()


def test_an_edited_source_lets_go_only_of_what_its_first_reply_lacks(endpoints, tmp_path):
    old, moved = endpoints
    title, *rows = ufm_csv().splitlines(keepends=True)
    moved.reply, moved.status = (title + rows[0]).encode(), 503
    with Collector(tmp_path, {"ufm": old.url}, clock=Clock(T0)) as collector:
        eventually(lambda: len(reporters(collector)) == 5)
        reload(collector, {"url": moved.url, "interval_s": 1})
        eventually(lambda: "503" in collector.http.get("/readyz").json()["problems"]["ufm_1"])
        assert len(reporters(collector)) == 5
        moved.status = 200
        eventually(lambda: reporters(collector) == {"leaf1"})
