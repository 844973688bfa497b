import json
import os
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.daemon.cluster import codec
from collector.daemon.cluster.backlog import Backlog
from collector.daemon.cluster.packer import Packer, roll
from collector.daemon.cluster.streams import MAX_MESSAGE_BYTES
from collector.daemon.cluster.unpacker import Unpacker
from collector.engine import Engine
from collector.model.component_health import ComponentHealth
from collector.model.errors import InputError
from collector.model.samples import Declaration, Port
from collector.model.updates import SIGNAL, SIGNALS, Tally, Update
from sim_agents.simulation import Simulation

pytestmark = pytest.mark.anyio


@cache
def faulty_update():
    simulation, stage = Simulation("small", nuisances=False), Engine().ports
    simulation.inject("dirty_connector")
    return [each for _ in range(8) for each in stage.step(simulation.step(), simulation.now)][-1]


def pack(packer, update, purpose="samples"):
    return [data for _, data in packer.pack(update, purpose)]


def unpacker_of(packer=None):
    async def ask(shard, devices):
        return packer and packer.declarations(devices)

    return Unpacker(ask)


def switch(name, ports=2048, text=lambda: ""):
    return Declaration(name, tuple(Port(f"swp{n}", description=text()) for n in range(ports)), ())


def noise(declarations):
    shape = (len(SIGNALS), sum(len(each.ports) for each in declarations))
    summary = np.random.default_rng(0).random(shape, np.float32)
    tally = Tally.of(np.zeros(len(declarations)), np.zeros((0, 0)))
    return Update("pod", 100.0, 0.0, declarations, np.full(len(declarations), 99.0), summary, tally=tally)


async def test_an_update_arrives_as_it_left():
    sent = faulty_update()
    got = (await unpacker_of().unpack("pod", *pack(Packer(), sent))).update
    assert sent.findings
    assert (got.source, got.now, got.declarations, got.findings) == ("pod", sent.now, sent.declarations, sent.findings)
    np.testing.assert_array_equal(got.summary, sent.summary)
    np.testing.assert_array_equal(got.times, sent.times)


async def test_a_declaration_goes_along_when_new_or_changed_and_is_asked_for_otherwise():
    packer, update = Packer(), faulty_update()
    moved = replace(update, declarations=[replace(update.declarations[0], rack="elsewhere"), *update.declarations[1:]])
    messages = [*pack(packer, update), *pack(packer, update), *pack(packer, moved), *pack(packer, moved)]
    assert [len(codec.decode(each).declarations) for each in messages] == [len(update.declarations), 0, 1, 0]
    assert (await unpacker_of(packer).unpack("pod", messages[-1])).update.declarations == moved.declarations
    unanswered = unpacker_of()
    assert (await unanswered.unpack("pod", messages[2])).update.declarations == moved.declarations[:1]
    assert unanswered.undeclared == len(update.declarations) - 1


async def test_a_large_update_is_split_and_only_a_device_that_fits_no_message_is_left_out():
    packer, unpacker = Packer(), unpacker_of()
    switches, huge = [switch(f"leaf{n}") for n in range(6)], switch("huge", text=lambda: os.urandom(512).hex())
    messages = pack(packer, update := noise([*switches, huge]))
    assert max(map(len, messages)) <= MAX_MESSAGE_BYTES < (1 << 20) * 3 / 4
    parts = [(await unpacker.unpack("pod", each)).update for each in messages]
    assert [each for part in parts for each in part.declarations] == switches
    np.testing.assert_array_equal(np.hstack([part.summary for part in parts]), update.summary[:, :-2048])
    assert packer.too_large == {"huge"}


async def test_silence_counts_anew_after_a_lost_message():
    packer, unpacker = Packer(), unpacker_of()
    messages = {now: pack(packer, Update("pod", now, 0.0))[0] for now in (10, 20, 30, 40, 50)}
    heard = [(await unpacker.unpack("pod", messages[now])).update.listening_since for now in (10, 20, 40, 50)]
    assert heard == [10, 10, 40, 40]


async def test_two_shards_with_one_name_are_noticed_but_a_restart_is_not():
    one, other, unpacker = Packer(), Packer(), unpacker_of()
    for packer, noticed in ((one, False), (other, False), (one, True)):
        await unpacker.unpack("pod", *pack(packer, Update("pod", 1.0, 0.0)))
        assert ("pod" in unpacker.namesakes) == noticed


async def test_a_shard_cannot_dismiss_a_device_that_came_to_it_from_another():
    shards, unpacker = {"old": Packer(), "new": Packer()}, unpacker_of()
    moved, stranger = switch("moved", 1), switch("stranger", 1)
    for name, devices in (("old", [moved]), ("new", [moved, stranger])):
        await unpacker.unpack(name, *pack(shards[name], noise(devices)))
    dismissal = pack(shards["new"], roll([(moved, 99.0), (stranger, 99.0)], 120.0, 0.0), "dismissed")
    assert (await unpacker.unpack("new", *dismissal)).update.declarations == [stranger]


def test_signals_of_another_release_are_matched_by_name(monkeypatch):
    update = noise([switch("leaf", 3)])
    with monkeypatch.context() as patch:
        patch.setattr(codec, "SIGNALS", ("yet_to_come", "rtt_us"))
        (message,) = pack(Packer(), update)
    summary = codec.decode(message).summary
    np.testing.assert_array_equal(summary[SIGNAL["rtt_us"]], update.summary[1])
    assert np.isnan(np.delete(summary, SIGNAL["rtt_us"], axis=0)).all()


def test_a_newer_format_is_refused_by_name():
    with pytest.raises(InputError, match="format 2, and this release reads 1"):
        codec.decode(b"\2" + pack(Packer(), faulty_update())[0][1:])


@given(st.integers(0, 6000), st.integers(0, 20), st.binary(max_size=20), st.booleans())
def test_any_damage_gives_a_message_or_an_input_error(at, cut, junk, inside):
    data = pack(Packer(), faulty_update())[0][1:]
    data = zlib.decompress(data) if inside else data
    data = data[:at] + junk + data[at + cut :]
    with suppress(InputError):
        message = codec.decode(b"\1" + (zlib.compress(data) if inside else data))
        assert message.summary.shape == (len(SIGNALS), sum(each.ports for each in message.header.devices))
        assert json.dumps(message.findings)


async def test_a_full_backlog_drops_its_oldest_and_counts_them():
    backlog = Backlog(None, "subject", ComponentHealth(), most_bytes=10_000)
    for serial in range(100):
        backlog.add(codec.Origin("run", serial), bytes(800))
    assert (backlog.bytes, backlog.dropped, backlog._held[0][0].serial) == (10_000, 90, 90)
