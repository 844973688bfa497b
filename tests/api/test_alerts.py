import pytest

from tests.toy_fabric import BAD, toy_fabric

pytestmark = pytest.mark.slow


@pytest.fixture
def fabric(tmp_path):
    """Resolved on gpu01; firing on gpu07 and spine1 since one moment; then a critical one on gpu02."""
    with toy_fabric(tmp_path, {"detectors": {"bad_link": {"hold_s": 20}}}) as fabric:
        for changes in (
            [("gpu01", "eth0", BAD)],
            [("gpu01", "eth0", {}), ("gpu07", "eth0", BAD), ("spine1", "down1", BAD)],
            [("gpu02", "eth0", {"oper_up": 0})],
        ):
            for change in changes:
                fabric.set(*change)
            fabric.play(100)
        yield fabric


def devices(fabric, **query):
    return sorted(alert["device"] for alert in fabric.get("alerts", **query)["alerts"])


def test_filters_narrow_the_list(fabric):
    assert devices(fabric, state="resolved") == ["gpu01"]
    assert devices(fabric, kind="link_down") == devices(fabric, severity="critical") == ["gpu02"]
    assert devices(fabric, device="leaf2") == ["gpu07"]
    assert devices(fabric, since="1m") == devices(fabric, state="firing") == ["gpu02", "gpu07", "spine1"]
    assert "bad_link" in fabric.collector.http.get("/api/v1/alerts?kind=badlink").json()["detail"]


def test_pages_miss_nothing_even_among_alerts_of_one_moment(fabric):
    page = fabric.get("alerts", limit=1)
    alerts = page["alerts"]
    while page["next"]:
        page = fabric.get("alerts", limit=1, cursor=page["next"])
        alerts += page["alerts"]
    assert alerts == fabric.get("alerts")["alerts"]
    assert (len(alerts), alerts[0]["device"], alerts[-1]["device"]) == (4, "gpu02", "gpu01")


def test_an_acknowledgement_passes_to_the_alert_that_supersedes(fabric):
    def acknowledge(alert_id):
        return fabric.collector.http.post(f"/api/v1/alerts/{alert_id}/acknowledge", json={"by": "noc", "note": "T-1"})

    (alert,) = fabric.get("alerts", device="gpu07")["alerts"]
    assert acknowledge(alert["id"]).json()["acknowledged_by"] == "noc"
    fabric.set("gpu07", "eth0", {"oper_up": 0})
    fabric.play(60)
    heir = fabric.get(f"alerts/{fabric.get('alerts/' + alert['id'])['superseded_by']}")
    assert (heir["kind"], heir["acknowledgement_note"]) == ("link_down", "T-1")
    assert (acknowledge(alert["id"]).status_code, acknowledge("nothing").status_code) == (409, 404)


def test_a_silence_marks_its_alerts_until_it_is_ended_or_expires(fabric):
    def silenced():
        return {each["device"] for each in fabric.get("alerts")["alerts"] if each["silenced_by"]}

    http = fabric.collector.http
    first, _ = (http.post("/api/v1/silences", json={"device": name, "duration": "30s"}) for name in ("gpu02", "gpu07"))
    assert silenced() == {"gpu02", "gpu07"}
    assert http.delete(f"/api/v1/silences/{first.json()['id']}").status_code == 204
    assert silenced() == {"gpu07"}
    fabric.play(30)
    assert (silenced(), fabric.get("silences")["silences"]) == (set(), [])
    for body in (
        {"duration": "1h"},
        {"device": "x"},
        {"device": "x", "duration": "100d"},
        {"device": "x", "ends_at": "2020-01-01T00:00:00Z"},
        {"kind": "storm", "duration": "1h"},
    ):
        assert http.post("/api/v1/silences", json=body).status_code == 400


def test_every_acknowledgement_is_kept_a_retry_counts_once_and_the_old_fields_have_the_last(fabric):
    def acknowledge(by, note):
        return fabric.collector.http.post(f"/api/v1/alerts/{alert['id']}/acknowledge", json={"by": by, "note": note})

    (alert,) = fabric.get("alerts", device="gpu07")["alerts"]
    for by, note in (("day", "T-1"), ("night", "spare ordered"), ("night", "spare ordered")):
        acknowledge(by, note)
    for end in (("gpu07", "eth0"), ("leaf2", "swp7")):
        fabric.set(*end, {"oper_up": 0})
    fabric.play(60)
    (alert,) = fabric.get("alerts", device="gpu07", kind="link_down")["alerts"]
    assert [(each["by"], each["note"]) for each in alert["acknowledgements"]] == [
        ("day", "T-1"),
        ("night", "spare ordered"),
    ]
    assert (alert["acknowledged_by"], alert["acknowledged_at"]) == ("night", alert["acknowledgements"][1]["at"])
    statuses = [acknowledge("script", str(number)).status_code for number in range(49)]
    assert statuses == [200] * 48 + [400]
