"""What history makes of samples."""

from dataclasses import replace

import pytest

from collector.engine import Engine
from collector.engine.alerts.health import FabricHealth, Health
from tests.rig import HEALTHY, START, Rig, at
from tests.store.history.recorded import PORT


@pytest.mark.parametrize("interval", [1, 10, 60, 600])
def test_a_link_that_drops_twice_has_two_drops(recorded, interval):
    rig = recorded(interval=interval).run(3 * interval)
    for _ in range(2):
        rig.bump(PORT, both=True, link_downs=1)
        rig.run(interval)
    drops = [(3 * interval, 4 * interval, 1), (4 * interval, 5 * interval, 1)]
    assert rig.events("flap") == rig.events("flap", "gpu0 mlx5_0") == drops


def test_rises_are_counted_exactly_and_a_healthy_port_has_no_event(recorded):
    rig = recorded(extra={"ack_timeouts": 0}).run(30)
    rig.bump(PORT, crc_errors=123_456_789, fec_uncorrectable_codewords=5, rx_discards=7, ack_timeouts=30_000)
    rig.run(20)
    events = rig.history.events(START + 10, rig.now)
    assert events[["device", "port", "kind", "count"]].values.tolist() == [
        ["leaf0", "swp1", "discards", 7],
        ["leaf0", "swp1", "errors", 123_456_789],
        ["leaf0", "swp1", "retransmissions", 30_000],
    ]


@pytest.mark.parametrize(("every", "most_rows"), [(1, 3), (2, 21)])
def test_a_port_that_keeps_erring_has_few_rows_and_loses_no_count(recorded, every, most_rows):
    rig = recorded(interval=5).run(10)
    for _ in range(100 // every):
        rig.bump(PORT, crc_errors=3)
        rig.run(5 * every).history.save()
    runs = rig.events("errors")
    assert len(runs) <= most_rows
    assert sum(count for *_, count in runs) == 300 // every


def test_only_a_heavy_pause_is_kept_with_its_direction(recorded):
    rig = recorded().run(20)
    rig.pause("gpu0 mlx5_0", 0.02)
    rig.run(20).pause("gpu0 mlx5_0", 0.5)
    pauses = rig.run(20).history.events(START + 10, rig.now)
    assert pauses[["device", "kind", "count", "detail"]].values.tolist() == [
        ["gpu0", "pause", 10, "pausing its peer"],
        ["leaf0", "pause", 10, "paused by its peer"],
    ]


def test_a_new_module_keeps_both_serials_across_an_empty_cage_and_a_restart(recorded):
    rig = recorded()
    for serial in ("OLD1", ""):
        rig.redeclare(PORT, module_serial=serial)
        rig.run(20)
    rig.restart()
    rig.redeclare(PORT, module_serial="NEW2")
    events = rig.run(30).history.events(START, rig.now)
    assert events[events["kind"] == "module"]["detail"].tolist() == ["OLD1 -> NEW2"]


@pytest.mark.parametrize("placeholder", ["Unknown", "00000000"])
def test_a_placeholder_between_two_serials_is_no_module(recorded, placeholder):
    rig = recorded()
    for serial in ("OLD1", placeholder, "OLD1", placeholder, "NEW2"):
        rig.redeclare(PORT, module_serial=serial)
        rig.run(20)
    events = rig.history.events(START, rig.now)
    assert events[events["kind"] == "module"]["detail"].tolist() == ["OLD1 -> NEW2"]


@pytest.mark.parametrize("only", ["pfc_", "module_temp_c", "rx_power_dbm"])
def test_a_port_with_one_kind_of_reading_is_watched_as_its_health_says_but_not_for_errors(recorded, only):
    without = [name for name in (*HEALTHY, "ecn_marked_packets") if not name.startswith(only)]
    rig, live = recorded(without=without).run(300), Rig(without=without).run(300)
    scene = live.engine.diagnoser.stage.scene(live.now)
    assert FabricHealth(scene, []).ports[scene.fabric.row(*at(PORT))] == Health.OK
    assert rig.totals_at()[["watched_s", "errors_watched_s"]].tolist() == [290, 0]
    assert rig.events("unwatched") == []


def test_a_silent_device_is_unwatched_and_a_drop_within_its_silence_is_kept(recorded):
    rig = recorded().run(30)
    rig.silent.add("leaf0")
    rig.run(20)
    assert rig.events("unwatched", "leaf0") == [(0, 10, 10)]  # it is not late yet
    rig.run(80).bump(PORT, link_downs=1)
    rig.heal()
    rig.run(20)
    assert rig.events("unwatched", "leaf0") == [(0, 10, 10), (30, 140, 110)]
    assert rig.events("flap") == [(30, 140, 1)]
    watched = rig.history.watched_s(START + 10, rig.now, ["leaf0", "leaf1", "stranger"])
    assert watched.to_dict() == {"leaf0": 30, "leaf1": 140, "stranger": 0}
    assert rig.totals_at()["watched_s"] == 30


def test_a_port_that_gives_no_value_is_unwatched_though_its_device_reports(recorded):
    rig = recorded().run(30)
    rig.rates[at(PORT)] = {}
    rig.run(120)
    ((since, until, _),) = rig.events("unwatched")
    assert since <= 60 and until == 150
    assert rig.totals_at()["watched_s"] <= 50
    assert rig.totals_at("leaf0 swp2")["watched_s"] == 140


def test_levels_after_a_repair_owe_nothing_to_those_before(recorded):
    rig = recorded().run(50)
    rig.ber(PORT, 2e-4, rx_power_dbm=-4.0)
    repaired_at = rig.run(50).now
    rig.heal()
    rig.run(50)
    assert rig.totals_at()["worst_ber"] == pytest.approx(2e-4, rel=0.01)
    after = rig.totals_at(since=repaired_at)
    assert after["worst_ber"] == pytest.approx(1e-9, rel=0.01)
    assert after[["watched_s", "up_s", "errors_watched_s"]].tolist() == [50, 50, 50]
    assert after[["mean_load", "peak_load"]].tolist() == pytest.approx([0.4, 0.4], abs=0.005)
    levels = rig.history.levels(START, rig.now, ["leaf0"], ["swp1"])
    assert list(zip(levels["until"] - START, levels["rx_power_dbm"], strict=True)) == [(50, 1), (100, -4), (150, 1)]


def test_what_a_port_does_not_report_is_unknown_and_not_zero(recorded):
    missing = ("rx_bytes", "tx_bytes", "crc_errors", "fec_corrected_bits", "fec_uncorrectable_codewords")
    totals = recorded(without=missing).run(40).totals_at()
    assert totals[["watched_s", "errors_watched_s"]].tolist() == [30, 0]
    assert totals[["mean_load", "peak_load", "worst_ber"]].isna().all()


@pytest.mark.parametrize("killed", [False, True])
def test_a_backlog_that_comes_again_after_a_restart_counts_once(recorded, killed):
    rig, backlog = recorded().run(20), []
    for rise in (0, 0, 1, 0, 1):
        rig.bump(PORT, link_downs=rise, rx_discards=rise)
        backlog.append(rig.reports())
    for reports in backlog[:3]:
        rig.take(reports)
    rig.history.save()
    rig.restart(killed)
    for reports in backlog:
        rig.take([replace(report, clock_offset=0.004) for report in reports])
    assert [count for *_, count in rig.events("flap")] == [1, 1]
    assert rig.events("unwatched", "leaf0") == [(0, 10, 10)]


def test_what_a_kill_loses_is_unwatched_and_so_is_the_downtime(recorded):
    rig = recorded().run(30)
    rig.history.save()
    rig.bump(PORT, link_downs=1)
    rig.run(10).restart(killed=True)
    assert rig.events("unwatched", "leaf0")[1:] == [(30, 40, 10)]
    rig.run(30)
    assert rig.events("unwatched", "leaf0")[1:] == [(30, 50, 20)]
    assert rig.totals_at()["watched_s"] == 40


def test_an_empty_history_answers_with_its_columns(recorded):
    rig = recorded()
    rig.now += 60
    events, _, levels, _, totals, _, watched, asked = rig.answers()
    assert events.empty and list(events) == ["device", "port", "kind", "time", "until", "count", "detail"]
    assert levels.empty and totals.empty and watched.empty
    assert {"watched_s", "worst_ber", "flap", "unwatched"} <= set(totals)
    assert asked.tolist() == [0, 0]


def test_a_restart_between_two_polls_is_a_gap_however_short(recorded):
    rig = recorded(interval=600).run(1200)
    rig.restart()
    rig.now -= 500
    rig.run(1200)
    assert rig.events("unwatched", "leaf0")[1:] == [(1200, 1300, 100)]


def test_a_device_that_returns_to_its_first_shard_has_no_drop_counted_again(recorded):
    rig = recorded().run(30)
    first, rig.engine = rig.engine, Engine()
    rig.run(20).bump(PORT, link_downs=1)
    rig.run(10).engine = first
    rig.run(20)
    assert rig.events("flap") == [(50, 60, 1)]
    assert rig.events("unwatched", "leaf0")[1:] == [(30, 40, 10), (60, 70, 10)]


def test_a_sample_whose_time_falls_back_leaves_a_gap_and_not_a_quiet_time(recorded):
    rig = recorded(interval=1).run(3)
    rig.bump(PORT, link_downs=1)
    for _ in range(3):
        rig.take([replace(report, clock_offset=-1.0) for report in rig.reports()])
    assert rig.events("unwatched", "leaf0")[1:] == [(3, 4, 1)]


def be_away(rig, seconds):
    for _ in range(round(seconds / rig.interval)):
        rig.reports()


@pytest.mark.parametrize("away_s", [0, 600, 7200])
def test_what_the_counters_gained_while_the_collector_was_down_is_kept_and_that_time_is_unwatched(recorded, away_s):
    rig = recorded().run(30)
    rig.restart()
    rig.bump(PORT, link_downs=4)
    rig.bump("leaf0 swp2", crc_errors=70, rx_discards=9)
    be_away(rig, away_s)
    rig.run(30)
    assert rig.events("flap") == [(30, 40 + away_s, 4)]
    assert rig.events("errors", "leaf0 swp2") == [(30, 40 + away_s, 70)]
    assert rig.events("discards", "leaf0 swp2") == [(30, 40 + away_s, 9)]
    assert rig.events("unwatched", "leaf0")[1:] == [(30, 40 + away_s, 10 + away_s)]


@pytest.mark.parametrize("away_s", [0, 7200])
def test_after_a_kill_what_history_has_since_the_checkpoint_does_not_count_twice(recorded, away_s):
    rig = recorded().run(30)
    rig.bump(PORT, link_downs=1)
    checkpoints = rig.run(10).checkpoints()
    rig.bump(PORT, link_downs=2)
    rig.bump("leaf0 swp2", crc_errors=70)
    rig.run(50).history.save()
    rig.bump(PORT, link_downs=4)
    rig.bump("leaf0 swp3", crc_errors=5)
    be_away(rig, away_s)
    rig.restart(killed=True, checkpoints=checkpoints)
    rig.history.save()
    rig.run(30)
    assert rig.events("flap") == [(30, 40, 1), (40, 50, 2), (90, 100 + away_s, 4)]
    assert rig.events("errors", "leaf0 swp2") == [(40, 50, 70)]
    assert rig.events("errors", "leaf0 swp3") == [(90, 100 + away_s, 5)]


def test_counters_that_were_cleared_or_badly_read_around_a_restart_make_no_event(recorded):
    rig = recorded()
    for port in (PORT, "leaf0 swp2"):
        rig.bump(port, crc_errors=500)
    rig.run(30).bump(PORT, crc_errors=-500)
    rig.run(10).restart()
    rig.bump(PORT, crc_errors=500)
    rig.bump("leaf0 swp2", crc_errors=-500)
    rig.run(30)
    assert rig.events("errors") == rig.events("errors", "leaf0 swp2") == []
