"""Stores that earlier releases wrote, and stores that are damaged."""

import json
import sqlite3
from contextlib import closing
from operator import itemgetter
from pathlib import Path

import pytest

from collector.alerting.ledger import Ledger
from collector.alerting.outbox import OutboxCursor
from collector.api import schemas
from collector.model.component_health import ComponentHealth
from collector.model.errors import InputError
from collector.store.database import Database
from collector.store.events import Event
from collector.store.records import RecordStore
from tests.daemon.processes import plain_device, plain_report
from tests.harness import Clock, Collector
from tests.support import fabricwatch

WRITTEN_AT = 1_767_226_100.0
LEAF_PORT = {"device": "leaf77", "port": "swp1"}


def restored(folder, data_dir):
    for script in (Path(__file__).parent / folder).glob("*.sql"):
        with closing(sqlite3.connect(data_dir / f"{script.stem}.db")) as db:
            db.executescript(script.read_text())
    return data_dir


@pytest.fixture
def format_1(tmp_path):
    return restored("format-1", tmp_path)


@pytest.mark.parametrize("folder", ["format-2", "format-3", "format-4"])
def test_a_later_store_opens_with_its_alert_and_what_is_remembered_of_it(tmp_path, folder):
    with Collector(restored(folder, tmp_path), clock=Clock(WRITTEN_AT)) as collector:
        for now in range(int(WRITTEN_AT) + 10, int(WRITTEN_AT) + 600, 10):
            collector.feed([plain_report(plain_device("leaf01"), now, 1e-9)], now)
        [alert] = collector.alerts(device="leaf01")
    assert (alert["id"], alert["state"]) == ("84ef3cd8ae9e0c9f", "resolved")
    assert alert["evidence"]["pre_fec_ber"] == 2e-4


@pytest.mark.parametrize("folder", ["format-1", "format-2", "format-3"])
def test_an_alert_from_before_format_4_held_throughout_in_the_store_and_in_a_clusters_journal(tmp_path, folder):
    with closing(sqlite3.connect(restored(folder, tmp_path) / "alerts.db")) as db:
        written = {key: json.loads(document) for key, document in db.execute("SELECT id, document FROM alerts")}
    with closing(RecordStore(tmp_path)) as store:
        for key, old in written.items():
            whole = {"since": old["started_at"], "until": old["resolved_at"], "severity": old["severity"]}
            from_journal = Event.decode(Event("alert", key, old).encode()).data
            for alert in (store.alert(key), from_journal):
                assert alert["stretches"] == [whole | {"places": [0], "affected": len(old["affected"])}]
                assert old.items() <= (alert | {"faulty": old.get("faulty")}).items()


def test_a_store_of_format_1_opens_with_its_alerts_silences_and_baselines(format_1):
    with Collector(format_1, clock=Clock(WRITTEN_AT)) as collector:
        firing, resolved = collector.http.get("/api/v1/alerts").json()["alerts"]
        assert (firing["id"], firing["state"], firing["acknowledged_by"]) == ("1b072474fedfa6b2", "firing", "noc")
        assert [each["by"] for each in firing["acknowledgements"]] == ["noc"]
        assert (resolved["id"], resolved["state"]) == ("e9dc3dbd0bbdec2a", "resolved")
        assert [each["device"] for each in collector.http.get("/api/v1/silences").json()["silences"]] == ["spine*"]

        # 1e-6 is healthy, unless the port is known to have had 1e-9.
        for now in range(int(WRITTEN_AT) + 10, int(WRITTEN_AT) + 120, 10):
            bers = {"leaf01": 2e-4, "leaf02": 1e-6}
            collector.feed([plain_report(plain_device(name), now, ber) for name, ber in bers.items()], now)
        degrading, still_firing = collector.alerts(state="firing")
        assert (degrading["kind"], degrading["evidence"]["baseline_ber"]) == ("link_degrading", 1e-9)
        assert (still_firing["id"], still_firing["acknowledgements"]) == (firing["id"], firing["acknowledgements"])


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_store_that_was_in_use_opens_with_all_that_people_recorded_and_all_that_is_owed(tmp_path, version):
    with closing(sqlite3.connect(restored(f"format-{version}-in-use", tmp_path) / "alerts.db")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (version,)
        written = [json.loads(each) for (each,) in db.execute("SELECT document FROM records WHERE kind = 'notice'")]
        [(last_alert_at,)] = db.execute("SELECT max(detected_at) FROM alerts")
    clock = Clock(last_alert_at + 400)
    with closing(RecordStore(tmp_path)) as store:
        live = Ledger(store, ComponentHealth(), clock, []).live
    # Format 1 has no cursor for a receiver that has taken nothing.
    [(receiver, cursor)] = live.cursors.items() if version > 1 else [("", OutboxCursor(0, (), 0, 0))]
    assert len(written) >= 3
    assert [each._asdict() for each in live.owed(receiver, cursor)] == sorted(written, key=itemgetter("sequence"))

    with Collector(tmp_path, clock=clock) as collector:
        alerts, silences, jobs, repairs = (
            collector.http.get(f"/api/v1/{name}").json()[name] for name in ("alerts", "silences", "jobs", "repairs")
        )
    assert [(each["kind"], each["state"]) for each in alerts[:2]] == [
        ("bad_link", "firing"),
        ("pause_storm", "resolved"),
    ]
    assert all(schemas.AlertSchema.model_validate(each) for each in alerts)
    assert [(each["by"], each["note"]) for each in alerts[0]["acknowledgements"]] == [("noc", "ticket 7")]
    assert [(each["device"], each["comment"]) for each in silences] == [("spine*", "work")]
    assert [(each["id"], len(each["nodes"])) for each in jobs] == [("train-1", 4)]
    assert sorted(each["action"] for each in repairs) == ["cleaned"] * (version > 2) + ["replaced_module"]


def test_an_alert_of_format_1_counts_as_an_earlier_incident_of_its_cable(format_1):
    with Collector(format_1, clock=Clock(WRITTEN_AT + 86_400)) as collector:
        [resolved] = collector.alerts(state="resolved")
        cables = collector.http.get("/api/v1/report").json()["cables"]
    assert {each["device"]: each["earlier_incidents"] for each in cables if each["earlier_incidents"]} == {
        resolved["device"]: 1
    }


def test_an_alert_of_format_1_gains_its_faulty_places_and_is_found_by_each(format_1):
    rack = {"kind": "device_down", "port": None, "affected": [{"device": "GPU2", "port": None}, LEAF_PORT]}
    with closing(sqlite3.connect(format_1 / "alerts.db")) as db, db:
        [(key, document)] = db.execute("SELECT id, document FROM alerts WHERE resolved_at IS NOT NULL")
        db.execute("UPDATE alerts SET document = ? WHERE id = ?", (json.dumps(json.loads(document) | rack), key))
    with Collector(format_1, clock=Clock(WRITTEN_AT)) as collector:
        [alert] = collector.alerts(device="gpu2")
        assert [place["device"] for place in alert["faulty"]] == [alert["device"], "GPU2"]
        assert not collector.alerts(device="leaf77")
        assert [each["state"] for each in collector.alerts(device="LEAF01", state="firing")] == ["firing"]


def test_an_alert_of_format_1_is_served_with_every_field_of_the_schema(format_1):
    with Collector(format_1, clock=Clock(WRITTEN_AT)) as collector:
        alerts = [
            schemas.AlertSchema.model_validate(each) for each in collector.http.get("/api/v1/alerts").json()["alerts"]
        ]
    assert [each.resolution for each in alerts] == [None, None]


def test_an_unreadable_baseline_costs_only_its_own_device(format_1):
    with closing(sqlite3.connect(format_1 / "ports.db")) as db, db:
        db.execute("UPDATE baselines SET learned = x'00' WHERE device = 'leaf01'")
    with Collector(format_1, clock=Clock(WRITTEN_AT)) as collector:
        assert list(collector.service.port_side.stage.devices.reporters) == ["leaf02"]


def zero_an_index_page(whole, path):
    with closing(sqlite3.connect(path)) as db:
        [(page,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'alerts_by_time'")
    return whole[: (page - 1) * 4096] + bytes(4096) + whole[page * 4096 :]


DAMAGE = {
    "emptied": lambda whole, path: b"",
    "overwritten": lambda whole, path: b"?" * len(whole),
    "overwritten after its first page": lambda whole, path: whole[:4096].ljust(len(whole), b"?"),
    "a flipped byte in an alert": lambda whole, path: whole.replace(b'"severity":', b'"severity";'),
    "a flipped byte in a silence": lambda whole, path: whole.replace(b'"ends_at"', b'"enes_at"'),
    "a zeroed index page": zero_an_index_page,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_store_is_refused_with_a_way_out_that_works(format_1, damage):
    path = format_1 / "alerts.db"
    with Collector(format_1, clock=Clock(WRITTEN_AT)):
        pass
    path.write_bytes(DAMAGE[damage](path.read_bytes(), path))
    with (
        pytest.raises(InputError, match=r"alerts\.db cannot be read.*move it"),
        Collector(format_1, clock=Clock(WRITTEN_AT)),
    ):
        pass
    path.rename(format_1 / "aside")
    with Collector(format_1, clock=Clock(WRITTEN_AT)) as collector:
        assert len(collector.service.port_side.stage.devices.reporters) == 2


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["emptied", "a flipped byte in an alert", "a zeroed index page"])
def test_serve_exits_with_2_on_a_damaged_store(format_1, damage):
    path = format_1 / "alerts.db"
    with Collector(format_1, clock=Clock(WRITTEN_AT)):
        pass
    path.write_bytes(DAMAGE[damage](path.read_bytes(), path))
    served = fabricwatch("serve", "--data-dir", format_1, "--http", "127.0.0.1:0", "--grpc", "127.0.0.1:0")
    assert served.returncode == 2 and "put a backup in its place" in served.stderr and "Traceback" not in served.stderr
    assert ("it is empty" in served.stderr) == (damage == "emptied")


def test_a_migration_that_fails_leaves_the_old_format_whole(tmp_path):
    first = ["CREATE TABLE a (x)"]
    Database(tmp_path / "x.db", first).close()
    with pytest.raises(InputError):
        Database(tmp_path / "x.db", [*first, "CREATE TABLE b (x); NONSENSE"])
    Database(tmp_path / "x.db", [*first, "CREATE TABLE b (x)"]).close()


def test_a_journal_event_of_format_1_is_read_and_a_newer_one_refused():
    encoded = b'{"version":1,"kind":"cursor","key":"k","data":{"sequence":3},"ended_at":null}'
    assert Event.decode(encoded) == Event("cursor", "k", {"sequence": 3})
    with pytest.raises(InputError, match="newer release"):
        Event.decode(encoded.replace(b'"version":1', b'"version":99'))


def test_baselines_of_format_2_open(tmp_path):
    with Collector(restored("format-2", tmp_path), clock=Clock(WRITTEN_AT + 60)) as collector:
        for now in range(int(WRITTEN_AT) + 70, int(WRITTEN_AT) + 200, 10):
            collector.feed([plain_report(plain_device("leaf02"), now, 1e-6)], now)
        [alert] = collector.alerts(device="leaf02")
    assert (alert["kind"], alert["evidence"]["baseline_ber"]) == ("link_degrading", 1e-9)
