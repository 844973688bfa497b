"""A flipped bit either changes no answer, or is found and makes its time unwatched."""

import random
import shutil
from contextlib import closing

import pandas as pd
import pytest

from collector.store.history.history import History
from tests.store.history.test_files import MIDNIGHT, SAMPLE, across_midnight

SINCE, UNTIL = MIDNIGHT - 3000, MIDNIGHT + 4200


def flipped(content, rng, last_bytes=None):
    spoilt = bytearray(content)
    spoilt[-1 - rng.randrange(last_bytes or len(content))] ^= 1 << rng.randrange(8)
    return bytes(spoilt)


def asked(history):
    return history.events(SINCE, UNTIL, ["leaf0"]), history.totals(SINCE, UNTIL, ["leaf0"])


def is_same(answers, others):
    return all(map(pd.DataFrame.equals, answers, others))


@pytest.mark.slow
@pytest.mark.parametrize("table", ["events", "roll_ups"])
@pytest.mark.parametrize("release", ["this", "first"])
def test_a_flipped_bit_in_a_sealed_day_never_changes_an_answer_silently(recorded, tmp_path, release, table):
    directory = tmp_path / "copy"
    if release == "this":
        (rig := across_midnight(recorded)).seal()
        rig.history.close()
    shutil.copytree(SAMPLE if release == "first" else rig.directory, directory)
    path, rng, found = next(directory.glob(f"*/{table}-*")), random.Random(7), 0
    content = path.read_bytes()
    with closing(History(directory, lambda: UNTIL)) as history:
        whole = asked(history)
        assert not whole[1]["damaged"].any()
        for _ in range(60):
            path.write_bytes(flipped(content, rng))
            _, totals = answers = asked(history)
            if not is_same(whole, answers):
                found += 1
                assert totals["damaged"].all() and (totals["watched_s"] == 4800).all() and history.files.problem()
    assert found >= (58 if release == "this" else 15)


@pytest.mark.slow
def test_a_flipped_bit_in_the_journal_never_changes_an_answer_silently(recorded, tmp_path):
    rig = across_midnight(recorded)
    rig.history.close()
    content, rng, found = (rig.directory / "journal.db").read_bytes(), random.Random(7), 0
    with closing(History(rig.directory, lambda: UNTIL)) as history:
        whole = asked(history)
    # Most of the file is empty, or has checksums. These are the names and keys that have none.
    starts = [at for at in range(len(content)) if content.startswith((b"leaf0", b"events", b"roll_ups"), at)]
    for trial in range(150):
        (directory := tmp_path / str(trial)).mkdir()
        spoilt = bytearray(content)
        spoilt[min(rng.choice(starts) + rng.randrange(-8, 30), len(content) - 1)] ^= 1 << rng.randrange(8)
        (directory / "journal.db").write_bytes(spoilt)
        with closing(History(directory, lambda: UNTIL)) as history:
            _, totals = answers = asked(history)
            if not is_same(whole, answers):
                found += 1
                assert totals["damaged"].all() and history.files.problem(), trial
    assert found > 50


def test_what_the_journal_had_lost_stays_lost_once_its_day_is_sealed(recorded):
    rig = across_midnight(recorded)
    rig.history.save(everything=True)
    with rig.history.files._journal.database.writing() as db:
        db.execute("UPDATE ended SET records = x'00' WHERE tabled = 'events' AND until < ?", [MIDNIGHT])
    rig.seal()
    rig.restart()
    totals = rig.totals_at()
    assert (totals["damaged"], totals["watched_s"], totals["flap"]) == (True, 4800, 0)
