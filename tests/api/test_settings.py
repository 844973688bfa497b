import pytest

from tests.harness import Collector
from tests.setting_fleet import OLD, adapters, fleet, reports_of

pytestmark = pytest.mark.slow


def test_the_fleets_settings_are_served_with_the_odd_ones_first(tmp_path):
    with Collector(tmp_path) as collector:
        assert collector.http.get("/api/v1/settings").json() == {"settings": []}
        for _ in range(2):
            collector.feed(reports_of(fleet(gpu5=adapters(firmware=OLD)), collector.clock()))
            collector.advance(10)
        first, *others = collector.http.get("/api/v1/settings", params={"limit": 2}).json()["settings"]
    assert (first["setting"], first["state"], first["slows_jobs"]) == ("firmware", "wrong", False)
    assert [(each["count"], each["devices"]) for each in first["values"]] == [(1, ["gpu5"]), (7, ["gpu0", "gpu1"])]
    assert {each["state"] for each in others} == {"agreed"}


def test_an_unknown_setting_device_or_port_is_refused(tmp_path):
    with Collector(tmp_path) as collector:
        collector.feed(reports_of(fleet(), collector.clock()))
        for query in ("?setting=mut", "/device?device=gpu99", "/device?device=gpu1&port=mlx5_9"):
            assert collector.http.get(f"/api/v1/settings{query}").status_code == 404
