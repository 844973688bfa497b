"""What a report reads of the stored alerts."""

import sqlite3

import pytest

from collector.model.alert import Alert, FaultyPlace
from collector.store.events import alert_event

DAY_S = 86_400


def store(site, count, place, name="old", **fields):
    at = site.clock.now - DAY_S
    common = {"kind": "bad_link", "severity": "warning", "summary": "", "action": "", "faulty": (place,)}
    common |= {"device": place.device, "port": place.port, "started_at": at, "detected_at": at, "resolved_at": at}
    alerts = [Alert(**{"id": f"{name}{n}", "incident_id": f"{name}{n}"} | common | fields) for n in range(count)]
    site.collector.service.fabric_side.ledger.store.apply(
        alert_event(each.to_json(with_series=True)) for each in alerts
    )


def work_of_a_report(site, monkeypatch):
    """The rows that reach Python, and the steps that SQLite takes."""
    work = {"rows": 0, "steps": 0}
    connect = sqlite3.connect

    def count(name, result):
        work[name] += 1
        return result

    def counting(path, **options):
        connection = connect(path, **options)
        if str(path).endswith("alerts.db"):
            connection.set_progress_handler(lambda: count("steps", 0), 1)
            connection.row_factory = lambda _, row: count("rows", row)
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", counting)
        site.get(since="2h")
    return work


@pytest.mark.slow
def test_old_alerts_are_counted_and_not_read(site, monkeypatch):
    site.play(2)
    own, other = FaultyPlace("gpu1", "eth0", "leaf1", "swp1"), FaultyPlace("gpu9", "eth0", "leaf9", "swp1")
    store(site, 2, own), store(site, 2, other, "other")
    few = work_of_a_report(site, monkeypatch)
    store(site, 1000, other, "other")
    assert 0 < work_of_a_report(site, monkeypatch)["steps"] < few["steps"] + 500
    store(site, 1000, own)
    assert 0 < work_of_a_report(site, monkeypatch)["rows"] < few["rows"] + 10
    assert site.cables()["gpu1"]["earlier_incidents"] == 1000


def test_an_incident_counts_once_for_its_cable_however_it_was_placed(site):
    site.play(2)
    store(site, 1, FaultyPlace("gpu1", "eth0", "leaf1", "swp1"), "a", incident_id="same")
    store(site, 1, FaultyPlace("LEAF1.example", "swp1"), "b", incident_id="same", kind="link_down")
    store(site, 1, FaultyPlace("leaf1", "swp1"), "c")
    store(site, 1, FaultyPlace("gpu1", "eth0"), "d")
    store(site, 1, FaultyPlace("gpu1", "eth0"), "d", superseded_by="c0")
    store(site, 1, FaultyPlace("gpu1", "eth0"), "e", kind="congestion")
    store(site, 1, FaultyPlace("gpu1"), "f", kind="overheating")
    assert {host: each["earlier_incidents"] for host, each in site.cables().items()} == {
        "gpu1": 2,
        "gpu2": 0,
        "gpu3": 0,
    }
    site.collector.service.fabric_side.ledger.store.expire(site.clock.now)
    assert site.cables()["gpu1"]["earlier_incidents"] == 0
