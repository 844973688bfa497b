import pytest

from collector.topology.graph import Device, Topology
from tests.toy_fabric import BAD, CABLES, toy_fabric

ODD_NAMES = [("leaf1", "swp20", "store [a", "eth0"), ("leaf1", "swp21", "gpu01 gpu02", "eth0")]


@pytest.fixture
def fabric(tmp_path):
    with toy_fabric(tmp_path, cables=CABLES + ODD_NAMES) as fabric:
        yield fabric


def post(fabric, headers=None, **body):
    return fabric.collector.http.post("/api/v1/silences", json={"duration": "1h"} | body, headers=headers)


def test_a_malformed_pattern_is_refused_unless_it_is_a_real_name(fabric):
    for field, text in (("device", "gpu[01-08"), ("device", "gpu03 gpu07"), ("port", "swp[4-1]"), ("rack", "r]")):
        saving = post(fabric, **{field: text})
        counting = fabric.collector.http.get("/api/v1/matches", params={field: text})
        assert (saving.status_code, counting.status_code) == (400, 400)
        assert saving.json()["detail"].startswith(f"{field}: ")
    for name in ("store [a", "gpu01 gpu02", "not yet installed"):
        assert post(fabric, device=name).status_code == 201


def test_it_counts_the_known_devices_and_ports_that_patterns_match(fabric):
    def count(**patterns):
        return tuple(fabric.get("matches", **patterns).values())

    assert count(device="gpu[1-8]") == count(device="gpu03", rack="r1") == (0, [], None)
    assert count(device="gpu[03-09]*") == (7, ["gpu03", "gpu04", "gpu05", "gpu06", "gpu07"], None)
    assert count(port="up[1-3]") == (2, ["leaf1", "leaf2"], 6)


def test_requests_with_one_key_make_one_silence(fabric):
    ids = [post(fabric, {"Idempotency-Key": key}, device="gpu03").json()["id"] for key in ("a", "a", "b", "", "")]
    assert ids[0] == ids[1]
    assert len(fabric.get("silences")["silences"]) == 4


def test_an_edit_takes_effect_at_once_and_an_ended_silence_stays_ended(fabric):
    def edit(**body):
        return fabric.collector.http.put(f"/api/v1/silences/{silence['id']}", json=body)

    silence = post(fabric, device="gpu03").json()
    fabric.set("gpu04", "eth0", BAD)
    fabric.play(100)
    assert fabric.get("alerts")["alerts"][0]["silenced_by"] == []
    assert edit(device="gpu04", duration="20s").json()["starts_at"] == silence["starts_at"]
    assert fabric.get("alerts")["alerts"][0]["silenced_by"] == [silence["id"]]
    fabric.play(20)
    assert edit(device="gpu04", duration="1h").status_code == 404


def test_a_device_is_silenced_by_an_alias_that_is_its_own(fabric):
    plan = Topology({"gpu04": Device("gpu04", aliases=("0x0002c90300a1b2c3", "spine1"))})
    fabric.collector.in_engine(lambda: fabric.collector.service.fabric_side.set_topology(plan))
    fabric.set("gpu04", "eth0", BAD)
    fabric.play(100)
    by_guid, _ = (post(fabric, device=name).json()["id"] for name in ("0002:C903:00A1:B2C3", "spine1"))
    assert fabric.get("alerts")["alerts"][0]["silenced_by"] == [by_guid]
    assert fabric.get("matches", device="2c90300a1b2c3")["names"] == ["gpu04"]


def test_an_edit_that_names_what_it_replaces_cannot_undo_another(fabric):
    def edit(**body):
        return fabric.collector.http.put(f"/api/v1/silences/{read['id']}", json={"duration": "1h"} | body)

    read = post(fabric, device="gpu03").json()
    assert edit(device="gpu[03-04]", replaces=read).status_code == 200
    late = edit(device="gpu03", comment="firmware", replaces=read)
    assert late.status_code == 409 and "device is now gpu[03-04]" in late.text
    assert [each["device"] for each in fabric.get("silences")["silences"]] == ["gpu[03-04]"]
    assert edit(device="gpu05").json()["device"] == "gpu05"
