"""History that goes further back than the alerts must not vouch for that time."""

import pytest

from collector.store import records
from tests.harness import Clock, Collector
from tests.job_site import Cluster, impact

pytestmark = pytest.mark.slow


def answers(collector, since, until):
    counts = collector.http.get("/api/v1/report", params={"since": since, "until": until}).json()["counts"]
    return counts, impact(collector, nodes="gpu[0-3]", since=since, until=until)["network_at_fault"]


def overheat(site, port):
    """A fault that leaves no event in history."""
    site.set(port, module_temp_c=80)
    site.play(100).heal()
    site.play(700)


@pytest.mark.parametrize("loss", ["file", "cap"])
def test_a_time_whose_alerts_are_gone_is_unknown(tmp_path, monkeypatch, loss):
    clock = Clock()
    with Collector(tmp_path, clock=clock) as collector:
        site = Cluster(collector).play(100)
        since = clock.now
        overheat(site, "leaf0 swp1")
        until = clock.now
        overheat(site, "leaf1 swp2")
        assert answers(collector, since, until)[0] == {"fail": 1, "unknown": 0, "pass": 15}
        if loss == "cap":
            monkeypatch.setattr(records, "MOST_RESOLVED_ALERTS", 0)
            collector.run(collector.service.fabric_side.expire())
    for path in tmp_path.glob("alerts.db*") if loss == "file" else ():
        path.unlink()
    with Collector(tmp_path, clock=clock) as site.collector:
        assert answers(site.collector, since, until) == ({"fail": 0, "unknown": 16, "pass": 0}, "unknown")
        since = site.play(100).now
        assert answers(site.collector, since, site.play(200).now) == ({"fail": 0, "unknown": 0, "pass": 16}, "no")
