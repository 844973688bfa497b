import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from collector.model.history import DAY_S
from collector.model.log_events import LogEvent
from collector.store.history.history import History
from collector.store.history.notes import MOST_NOTES
from tests.facts import FATAL, with_facts
from tests.rig import START

PORT = "gpu1 mlx5_0"
NOTES = [["gpu1", "mlx5_0", "setting", "MTU: 9000 -> 1500"], ["gpu1", "mlx5_0", "log", FATAL]]


def notes_in(history, until):
    events = history.events(START - 2 * DAY_S, until)
    return events[events["kind"].isin(["setting", "log"])][["device", "port", "kind", "detail"]].values.tolist()


def eventful(rig):
    with_facts(rig).run(3 * rig.interval).facts.set(PORT, mtu=1500)
    rig.facts.log(PORT, rig.now + 4)
    return rig.run(3 * rig.interval)


def test_a_change_lies_between_two_samples_and_a_line_has_its_own_time(recorded):
    rig = eventful(recorded())
    assert notes_in(rig.history, rig.now) == NOTES
    assert (rig.events("setting", PORT), rig.events("log", PORT)) == ([(30, 40, 1)], [(34, 34, 1)])


@pytest.mark.parametrize("saved", [True, False])
def test_a_crash_neither_loses_nor_doubles_a_note(recorded, saved):
    rig = with_facts(recorded()).run(30)
    rig.history.save()
    rig.facts.set(PORT, mtu=1500)
    rig.facts.log(PORT, rig.now + 4)
    rig.run(30)
    if saved:
        rig.history.save()
    rig.restart(killed=True)
    assert notes_in(rig.run(30).history, rig.now) == NOTES


def test_an_agent_that_restarts_and_knows_nothing_for_a_while_adds_no_note(recorded):
    rig = eventful(recorded())
    known = rig.facts.by_device["gpu1"]
    rig.facts.by_device["gpu1"] = replace(known, settings={}, events=None)
    rig.run(20).facts.by_device["gpu1"] = known.shifted(0.3)
    assert notes_in(rig.run(20).history, rig.now) == NOTES


def test_notes_are_sealed_with_their_day(recorded):
    rig = eventful(recorded(interval=600))
    rig.now += 2 * DAY_S
    rig.run(600).seal()
    assert rig.history.files.sealed() and notes_in(rig.history, rig.now) == NOTES


def test_a_device_that_floods_is_cut_short_with_a_word_and_the_others_are_not(recorded):
    rig = with_facts(recorded(interval=1))
    for turn in range(40):
        events = tuple(LogEvent(f"{turn}-{n}", rig.now, "noise", "x", "mlx5_0") for n in range(64))
        rig.facts.by_device["gpu0"] = replace(rig.facts.by_device["gpu0"], events=events)
        rig.run(1)
    rig.facts.log(PORT, rig.now)
    notes = notes_in(rig.run(1).history, rig.now)
    assert MOST_NOTES < len(notes) < MOST_NOTES + 10 and notes[-1] == NOTES[1]
    assert any("left out" in detail for *_, detail in notes)


def test_a_journal_of_format_2_opens_with_its_notes(tmp_path):
    shutil.copytree(Path(__file__).parent / "format-2", tmp_path / "history")
    with closing(History(tmp_path / "history", lambda: START + 60)) as history:
        assert notes_in(history, START + 60) == NOTES
        assert history.files.problem() is None
