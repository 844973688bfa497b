import numpy as np
import pytest

from collector.engine import Engine
from collector.engine.ports.batch import Batch
from collector.engine.ports.devices import Checkpoint
from collector.engine.ports.state import KEPT, LEARNED, SCHEMA, PortState, stored_column
from collector.engine.ports.summary import LATEST, READ_AT
from collector.model.samples import Column, Declaration, Port


def each(prefixes, parts):
    return {f"{prefix}.{part}" for prefix in prefixes for part in parts.split()}


LATCHES = ["bad_link.ber", *each(["link_degrading"], "change level light tx_light")]
STREAKS = [
    *LATCHES,
    *each(LATCHES, "better"),
    *each(["bad_link"], "replays tail"),
    *each(["link_degrading"], "effective poor tail"),
    *each(["overheating"], "hot warming"),
    *("counter_saturated", "ecn_ineffective.cnp", "latency", "lossless_drops", "no_errors"),
    *("lossless_drops.unpaused", "probe_loss", "retransmissions"),
]
AVERAGES, TOTALS = ["kept.pre_fec_ber", "kept.effective_ber"], ["kept.error_run", "kept.learned.error_bursts"]
BASELINES = each(["kept.learned"], "log_ber log_rtt rx_loss tx_loss temp")
# These are in users' files. A name may be added, and none may change.
STORED_TIMES = {
    *each(["kept"], "changed_at down_at flapping_at errors_at.0 flaps_at.0"),
    *each(["kept.learned.flaps"], "began_at burst_at last_at return_at.0"),
    *each(AVERAGES, "changed_at earlier_at read_at"),
    *each(TOTALS, "since"),
    "kept.learned.error_bursts.last_at",
    *each([f"kept.learned.{name}" for name in LATCHES], "since near_at"),
    *each([f"kept.streak.{name}" for name in STREAKS], "since seen_at"),
}
STORED_VALUES = {
    *each(["kept"], "module paused_priorities planned was_up retransmissions.samples retransmissions.usual"),
    *each(["kept.learned"], "best_gbps given_up_gbps log_ber.busy log_ber.temp"),
    *each(["kept.learned.flaps"], "count earlier_gap_s gap_s returning"),
    *each(AVERAGES, "digits earlier estimate lowest most value window_s"),
    *each(TOTALS, "crc_errors fec_uncorrectable_codewords lost_bits nvlink_recoveries symbol_errors"),
    *each(["kept.learned.error_bursts"], "longest_gap_s number"),
    *BASELINES,
    *each(BASELINES, "samples"),
    *each([f"kept.learned.{name}" for name in LATCHES], "level"),
    *each([f"kept.streak.{name}" for name in STREAKS], "samples"),
}


def test_stored_columns_keep_their_names_and_whether_they_are_times():
    assert {name for name in STORED_TIMES if not stored_column(name).is_time} == set()
    assert {name for name in STORED_VALUES if stored_column(name).is_time} == set()


def test_each_stored_column_fits_a_checkpoint():
    assert {(each.dtype, each.width) for each in map(stored_column, SCHEMA) if each} == {(np.float64, None)}


@pytest.mark.parametrize("name", ["kept.flaps_at.19", "kept.errors_at.7", "kept.learned.flaps.return_at.30"])
def test_event_times_are_stored_to_any_depth(name):
    assert stored_column(name) == (name, np.float64, None, True)


def test_a_column_cannot_be_declared_twice():
    with pytest.raises(ValueError, match=r"'kept\.learned\.log_ber' is declared twice"):
        LEARNED.column("log_ber")


@pytest.mark.parametrize("use", [Batch.recall, lambda samples, name: name in samples.state])
def test_a_bare_name_reaches_no_column(use):
    with pytest.raises(AttributeError):
        use(Batch(PortState(), np.arange(2), np.zeros(2), np.ones(2), np.ones(2)), "kept.was_up")


def test_a_column_takes_memory_only_once_it_is_used():
    state = PortState()
    rows = state.add(3)
    assert np.isnan(state.column(READ_AT)[rows]).all()
    assert READ_AT in state and LATEST not in state and not state.in_use(KEPT)


def test_a_stored_column_that_is_not_declared_is_left_behind():
    engine, leaf = Engine(), Declaration("leaf01", (Port("swp1"),), (Column("oper_up"),), 10)
    names = ("kept.of_another_release", "kept.was_up", "summary.latest", "kept.was_up.3")
    engine.restore(Checkpoint(leaf, 1000.0, names, np.ones((4, 1))))
    [saved] = engine.ports.devices.checkpoints(["leaf01"])
    assert (saved.columns, saved.values.tolist()) == (("kept.was_up",), [[1]])
