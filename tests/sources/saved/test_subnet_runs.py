import gzip
import re

import pytest

from collector.engine import Engine
from collector.model.errors import InputError
from collector.sources.recordings.naming import Naming
from collector.sources.recordings.replay import replay
from collector.sources.saved.steps import read_steps
from tests.sources.infiniband.fabrics import GPU2, LEAF, T0, db_csv, ufm_csv
from tests.sources.recordings.support import samples, steps_of
from tests.support import SHARED


def cables_with_alerts(paths):
    alerts = replay(read_steps(paths), Engine())
    return [(each.kind, {f"{each.device} {each.port}", f"{each.peer_device} {each.peer_port}"}) for each in alerts]


@pytest.mark.parametrize("gap_s", [60, 600, 86_400])
def test_runs_of_ibdiagnet_in_any_order_show_what_changed(tmp_path, gap_s):
    for run in range(6):
        counters = {(GPU2, 1): {"SymbolErrorCounter": 5000 * run}, (LEAF, 1): {"LinkDownedCounter": 40}}
        text = db_csv(T0 + run * gap_s, counters, unplugged=(LEAF, 2) if run > 2 else None)
        (tmp_path / f"run{9 - run}").mkdir()
        (tmp_path / f"run{9 - run}/ibdiagnet2.db_csv.gz").write_bytes(gzip.compress(text.encode()))
    assert cables_with_alerts([tmp_path]) == [
        ("bad_link", {"gpu2 mlx5_0", "leaf1 1/2/1"}),
        ("link_down", {"gpu1 HCA-2", "leaf1 1/1/2"}),
    ]


def test_two_runs_are_enough_and_one_is_said_not_to_be(tmp_path, caplog):
    for run in range(2):
        (tmp_path / str(run)).write_text(db_csv(T0 + 3600 * run, {(GPU2, 1): {"PortRcvErrors": 5000 * run}}))
    assert cables_with_alerts([tmp_path / "0", tmp_path / "1"]) == [("bad_link", {"gpu2 mlx5_0", "leaf1 1/2/1"})]
    assert not caplog.text
    assert cables_with_alerts([tmp_path / "1"]) == []
    assert "give several" in caplog.text


@pytest.mark.shared
def test_the_public_capture_raises_nothing_while_its_counters_stand_still(tmp_path):
    text = gzip.decompress((SHARED / "data/infiniband/ibdiagnet2.db_csv.gz").read_bytes()).decode()
    for minute in (13, 23, 33):
        (tmp_path / f"{minute}.db_csv").write_text(text.replace("23:43:18", f"23:{minute}:18"))
    steps = list(read_steps([tmp_path]))
    assert sum(value for (*_, name), value in samples(steps[:1]).items() if name == "oper_up") == 542 - 14
    assert {alert.kind for alert in replay(steps, Engine())} <= {"counter_saturated"}


def copies():
    return [ufm_csv(T0 + 300 * at, {(LEAF, 3): {"PortRcvErrors": 4000 * at}}) for at in range(4)]


def test_a_warning_about_a_saved_copy_of_ufm_names_its_file(tmp_path, caplog):
    steps_of(tmp_path, copies()[0] + "x," * 200 + "x\n")
    assert f"{tmp_path / '0.csv'}: rows with more cells than the header" in caplog.text


def test_saved_copies_of_ufm_give_the_same_apart_appended_or_repeated(tmp_path):
    apart = samples(steps_of(tmp_path, *reversed(copies())))
    assert apart[T0 + 900, "leaf1", "1/2/1", "crc_errors"] == 12_000
    assert samples(steps_of(tmp_path, "".join(copies() + copies()[1:2]))) == apart
    assert cables_with_alerts([tmp_path / "0.csv"]) == [("bad_link", {"gpu2 mlx5_0", "leaf1 1/2/1"})]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: re.sub(r",(\d{1,3}),(?=\D|1/)", r",\1.0,", text),
        lambda text: "Hall 2\n\n" + text.replace(",", "\t") + "\n\n",
        lambda text: text.replace(",x\n", ",x,\n").replace(",", ", "),
    ],
)
def test_a_copy_reads_the_same_however_it_was_saved(tmp_path, resave):
    assert samples(steps_of(tmp_path, resave(ufm_csv()))) == samples(steps_of(tmp_path, ufm_csv()))


def test_a_copy_that_is_mapped_as_a_recording_stays_one(tmp_path):
    text = f"timestamp,node_guid,port,crc_errors\n{T0},{LEAF},1,5\n"
    steps = steps_of(tmp_path, text, naming=Naming(["timestamp=time", "node_guid=device"]))
    assert samples(steps) == {(T0, LEAF, "1", "crc_errors"): 5}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (ufm_csv()[:-30], r"0\.csv: row 13 is cut short"),
        (ufm_csv(everywhere={"timestamp": "1.79E+15"}), "Unix timestamp"),
        (ufm_csv() + ufm_csv().replace("Symbol_Errors,PortRcvErrors", "PortRcvErrors,Symbol_Errors"), "columns change"),
        (db_csv()[:-100], "PM_DELTA table is cut short"),
    ],
    ids=["cut", "rounded times", "other columns", "cut run"],
)
def test_a_damaged_file_is_refused_with_its_cause(tmp_path, text, problem):
    with pytest.raises(InputError, match=problem):
        steps_of(tmp_path, text)
