import sqlite3
from contextlib import closing

import pytest

from collector.model.samples import Column, Declaration, Endpoint, Port, Report
from tests.harness import Clock, Collector
from tests.rig import at
from tests.service.repairs.bench import FAR, NEAR, SETTLE_S
from tests.store.test_formats import WRITTEN_AT, restored

pytestmark = pytest.mark.slow


def serials(repair):
    return repair["action"], repair["removed"], repair["fitted"]


def test_a_record_names_the_cable_as_the_fabric_does_and_outlasts_a_restart(bench):
    made = bench.run(20).record("cleaned", port="LEAF0 SWP11", by="day shift", ticket="T-1", note="both ends")
    bench.restart()
    (repair,) = bench.side.repairs.of(["spine0.example"])
    assert (repair.id, repair.ends, repair.by, repair.ticket) == (made["id"], [at(NEAR), at(FAR)], "day shift", "T-1")
    assert bench.side.repairs.of(["leaf1"]) == bench.side.repairs.of(since=repair.at + 1) == []


def test_a_retried_request_makes_one_record(bench):
    def post(**headers):
        body = {"device": "leaf0", "port": "swp11", "action": "cleaned"}
        return bench.http.post("/api/v1/repairs", json=body, headers=headers).json()["id"]

    bench.run(20)
    first = post(**{"Idempotency-Key": "k1"})
    assert post() == first
    bench.restart(down_s=600)
    assert post(**{"Idempotency-Key": "k1"}) == first == bench.repair["id"]
    assert post() != first


@pytest.mark.parametrize("order", ["serial first", "record first"])
def test_a_new_serial_and_the_technicians_record_are_one_repair(bench, order):
    def swap():
        bench.fit(NEAR, "")
        bench.run(20).fit(NEAR, "NEW")
        bench.unplug()
        bench.run(10)

    def write_up():
        bench.record("replaced_module", by="night shift", ticket="T-2")

    bench.run(20)
    first, second = (swap, write_up) if order == "serial first" else (write_up, swap)
    first()
    bench.run(SETTLE_S + 60)
    second()
    repair = bench.run(SETTLE_S + 30).repair
    assert serials(repair) == ("replaced_module", "LEAF0-SWP11", "NEW")
    assert (repair["by"], repair["ticket"], repair["status"]) == ("night shift", "T-2", "soaking")


def test_other_work_is_not_merged_with_a_new_serial(bench):
    bench.run(20).fit(NEAR, "NEW")
    bench.run(10).record("replaced_module", port=FAR)
    bench.run(SETTLE_S + 20).unplug()
    bench.run(20).record("replaced_cable")
    assert [serials(each)[::2] for each in bench.repairs] == [
        ("replaced_module", "NEW"),
        ("replaced_module", None),
        ("replaced_cable", None),
    ]


def test_a_cable_with_one_serial_at_both_ends_is_one_repair(bench):
    for serial in ("AOC1", "AOC2"):
        for port in (NEAR, FAR):
            bench.fit(port, serial)
        bench.run(20)
    assert serials(bench.repair) == ("replaced_cable", "AOC1", "AOC2")
    history = bench.get("links/history", **at(NEAR)._asdict())["repairs"]
    assert {f"{each['device']} {each['port']}" for each in history} == {NEAR, FAR}


def test_a_module_fitted_while_the_collector_was_down_records_itself_once(bench):
    bench.run(20).fit(NEAR, "")
    bench.run(20).fit(NEAR, "NEW")
    bench.restart(down_s=100)
    assert serials(bench.run(20).repair) == ("replaced_module", "LEAF0-SWP11", "NEW")
    bench.restart()
    assert len(bench.run(20).repairs) == 1


def test_a_checkpoint_from_before_a_swap_does_not_undo_it(bench, tmp_path):
    bench.run(20).restart()
    with closing(sqlite3.connect(tmp_path / "ports.db")) as db, closing(sqlite3.connect(":memory:")) as old:
        db.backup(old)
        bench.fit(NEAR, "NEW")
        bench.run(20).__exit__()
        old.backup(db)
    bench.__enter__()
    assert serials(bench.run(20).repair) == ("replaced_module", "LEAF0-SWP11", "NEW")


def test_a_reseated_module_and_a_placeholder_are_no_replacement(bench):
    for serial in ("LEAF0-SWP11", "", "N/A", "LEAF0-SWP11"):
        bench.fit(NEAR, serial)
        bench.run(10)
    assert bench.repairs == []


def test_a_mistaken_record_can_be_withdrawn_but_a_change_of_serial_cannot(bench):
    mistake = bench.run(20).record("cleaned")
    bench.fit(FAR, "NEW")
    seen = bench.run(10).repairs[-1]
    replies = [bench.http.delete(f"/api/v1/repairs/{each['id']}").status_code for each in (mistake, mistake, seen)]
    assert (replies, bench.repair["id"]) == ([204, 404, 400], seen["id"])


@pytest.mark.parametrize(
    ("change", "status"), [({"port": "swp99"}, 404), ({"action": "kicked"}, 422), ({"by": "x" * 129}, 422)]
)
def test_a_bad_record_is_refused(bench, change, status):
    body = {"device": "leaf0", "port": "swp11", "action": "cleaned"} | change
    assert bench.run(10).http.post("/api/v1/repairs", json=body).status_code == status
    assert bench.repairs == []


def test_a_change_of_serial_that_format_1_stored_opens_as_a_repair_and_soaks(tmp_path):
    port = Port("swp1", Endpoint("gpu01", "eth0"), "MT2417B")
    leaf = Declaration("leaf01", (port,), (Column("oper_up"), Column("crc_errors")))
    config = {"repairs": {"soak_s": 60}}
    with Collector(restored("format-1-repair", tmp_path), config, clock=Clock(WRITTEN_AT)) as collector:
        repairs = collector.service.fabric_side.repairs
        (old,) = repairs.of(["leaf01"])
        assert (old.action, old.removed, old.fitted, old.status) == ("replaced_module", "MT2301A", "MT2417B", "soaking")
        for now in range(int(WRITTEN_AT) + 10, int(WRITTEN_AT) + 120, 10):
            collector.feed([Report.from_values(leaf, now, [{"oper_up": 1, "crc_errors": 0}])], now)
            collector.run(repairs.review())
        (repair,) = repairs.of(["gpu01"])
        assert (repair.id, repair.at, repair.status) == (old.id, old.at, "verified")
        assert list(collector.service.fabric_side.ledger.records("repair")) == [old.id]
        history = collector.http.get("/api/v1/links/history?device=leaf01&port=swp1").json()["repairs"]
        at_the_port = {"device": "leaf01", "port": "swp1", "at": "2026-01-01T00:00:30.000Z"}
        assert history == [at_the_port | {"removed": "MT2301A", "fitted": "MT2417B"}]
        assert collector.http.get("/api/v1/modules/MT2301A").json()["stays"][0]["replaced_by"] == "MT2417B"
