import socket
import threading
from contextlib import ExitStack
from http.client import HTTPResponse

import pytest

from collector.model.address import split_address
from collector.store.history.reader import HistoryReader
from tests.support import eventually
from tests.toy_fabric import toy_fabric

pytestmark = pytest.mark.slow

QUERIES = [
    "report",
    "impact?nodes=gpu01&since=1h",
    "ports/history?device=gpu01&port=eth0",
    "failures",
    "modules/SN-gpu01-eth0",
]


class LongHistory:
    """Reading it goes on, a frame at a time, until `end` is set."""

    def __init__(self, monkeypatch):
        self.end, self.readers, self.begun = threading.Event(), set(), 0
        each = HistoryReader._unsealed

        def endless(reader, table):
            frames = list(each(reader, table))
            self.readers.add(threading.get_ident())
            self.begun += 1
            try:
                while not self.end.wait(0.05):
                    yield frames[0][:0]
            finally:
                self.readers.discard(threading.get_ident())
            yield from frames

        monkeypatch.setattr(HistoryReader, "_unsealed", endless)


@pytest.fixture
def fabric(tmp_path, monkeypatch):
    def ask(query):
        address = split_address(fabric.collector.url.partition("//")[2])
        connection = stack.enter_context(socket.create_connection(address, 30))
        connection.sendall(f"GET /api/v1/{query} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        return connection

    with toy_fabric(tmp_path) as fabric, ExitStack() as stack:
        fabric.ask, fabric.history = ask, LongHistory(monkeypatch)
        stack.callback(fabric.history.end.set)
        yield fabric


def reply_on(connection):
    with HTTPResponse(connection) as reply:
        reply.begin()
        return reply.status, reply.read().decode()


@pytest.mark.parametrize("query", QUERIES)
def test_a_query_stops_when_its_client_leaves_and_one_that_waited_never_starts(fabric, query, caplog):
    running = fabric.ask(query)
    eventually(lambda: fabric.history.readers)
    waiting = fabric.ask(query)
    fabric.get("check", node="gpu01")
    waiting.close()
    fabric.get("check", node="gpu01")
    running.close()
    eventually(lambda: not fabric.history.readers)
    assert fabric.history.begun == 1
    fabric.history.end.set()
    assert reply_on(fabric.ask(query))[0] == 200
    assert not [record for record in caplog.records if record.exc_info]


def test_a_flood_of_long_queries_is_bounded_and_holds_up_nothing_else(fabric):
    connections = [fabric.ask(query) for query in QUERIES for _ in range(33)]
    eventually(lambda: len(fabric.history.readers) >= len(QUERIES))
    for path in ("/api/v1/check?node=gpu01", "/api/v1/alerts", "/api/v1/silences", "/readyz", "/metrics"):
        assert fabric.collector.http.get(path).status_code == 200
    refused = fabric.collector.http.get("/api/v1/report")
    assert refused.status_code == 503 and "32 queries" in refused.text and refused.headers["Retry-After"]
    assert fabric.collector.http.get("/api/v1/report?since=soon").status_code == 400
    assert len(fabric.history.readers) == len(QUERIES)
    fabric.history.end.set()
    assert {reply_on(each)[0] for each in connections} == {200}


def test_a_query_that_would_hold_too_many_records_is_refused_and_the_daemons_own_are_not(fabric, monkeypatch):
    fabric.history.end.set()
    monkeypatch.setattr("collector.model.allowance.MOST_HELD_RECORDS", 1)
    reply = fabric.collector.http.get("/api/v1/impact?nodes=gpu[01-12]&since=1h")
    assert reply.status_code == 400 and "ask for a shorter one" in reply.text
    assert len(fabric.collector.service.fabric_side.history.events(0, fabric.collector.clock.now)) > 1
