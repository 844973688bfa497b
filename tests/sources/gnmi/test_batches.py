"""How many messages happen to be read at once makes no difference."""

import asyncio
from types import SimpleNamespace

import pytest
from gnmi_pb import gnmi_pb2 as pb
from google.protobuf.message import DecodeError
from hypothesis import example, given
from hypothesis import strategies as st

from collector.sources.gnmi.connection import Connection, TargetState
from collector.sources.gnmi.messages import END, decode
from collector.sources.gnmi.settings import Target
from tests.sources.gnmi.targets import SWP1, SYNC, T0, built_in_profiles, notification, ports_of

OCTETS, DISCARDS = "state/counters/in-octets", "state/counters/in-discards"


def leaf(path, value, time):
    response = notification("/", {f"{SWP1}/{path}": value}, time)
    response.update.ClearField("prefix")
    return response


def encoded(responses):
    return [response.SerializeToString() for response in responses]


def outcome(profile, reads):
    progress, target = TargetState(asyncio.Queue()), Target(name="leaf1", address="127.0.0.1:1")
    connection = Connection(target, built_in_profiles()[profile], SimpleNamespace(), progress, lambda: T0)
    for messages in reads:
        for batch in decode(messages):
            connection._receive("", batch)
    connection._cut()
    reports = [progress.reports.get_nowait() for _ in range(progress.reports.qsize())]
    read_times = [None if each.read_times is None else each.read_times.tolist() for each in reports]
    return [(each.time, ports_of(each)) for each in reports], read_times, progress.updates, progress.last_error


_PATHS = st.sampled_from([OCTETS, DISCARDS, "unknown"])
_VALUES = st.integers(0, 9) | st.sampled_from(["7", "N/A", pb.TypedValue(json_val=b"8")])


@st.composite
def streams(draw):
    time, responses = T0, []
    for _ in range(draw(st.integers(1, 25))):
        time += draw(st.sampled_from([0, 0, 0.001, 10]))
        usual = st.builds(leaf, _PATHS, _VALUES, st.just(time)) | st.builds(
            notification, st.just(SWP1), st.dictionaries(_PATHS, _VALUES), st.just(time)
        )
        unusual = [
            *(SYNC, pb.SubscribeResponse(), leaf(OCTETS, 1, 0), leaf(OCTETS, 2, time / 1e6)),
            notification(SWP1, {"state/counters": {"in-octets": "3"}}, time),
            notification(SWP1, {OCTETS: 4}, time, atomic=True),
            notification(SWP1, {}, time, deletes=[DISCARDS]),
        ]
        responses.append(draw(usual if draw(st.integers(0, 4)) else st.sampled_from(unusual)))
    return encoded(responses)


@pytest.mark.slow
@given(messages=streams(), size=st.integers(2, 25), profile=st.sampled_from(["openconfig", "arista"]))
@example(messages=encoded(leaf(OCTETS, value, T0) for value in (1, 2, "3")), size=3, profile="arista")
def test_reports_are_the_same_as_from_one_message_at_a_time(messages, size, profile):
    together = [messages[start : start + size] for start in range(0, len(messages), size)]
    assert outcome(profile, together) == outcome(profile, [[message] for message in messages])


def test_a_backlog_read_at_once_gives_a_report_for_each_sample():
    messages = encoded(leaf(path, step, T0 + 10 * step) for step in range(4) for path in (OCTETS, DISCARDS))
    assert len(list(decode(messages))) == 1
    expected = [(T0 + 10 * step, {"swp1": {"rx_bytes": step, "rx_discards": step}}) for step in range(4)]
    assert outcome("openconfig", [messages])[0] == expected


@pytest.mark.parametrize("missing", range(1, 60, 7))
def test_a_message_that_is_cut_short_does_not_pass_among_others(missing):
    (message,) = encoded([leaf(OCTETS, 1, T0)])
    with pytest.raises(DecodeError):
        list(decode([message, message[:-missing], message]))


def test_a_message_cannot_pass_for_two():
    forged = b"\x0a\x05\x22\x03\x0a\x01" + END  # an update whose path is the mark
    with pytest.raises(DecodeError):
        list(decode([forged, *encoded([leaf(OCTETS, 1, T0)])]))


def test_an_error_in_a_response_keeps_its_place():
    responses = [leaf(OCTETS, 1, T0), pb.SubscribeResponse(error=pb.Error(message="no")), SYNC]
    found = [(batch.updates, batch.error, batch.syncs) for batch in decode(encoded(responses))]
    assert found == [(1, None, False), (0, "no", False), (0, None, True)]
