import json

import pytest

from collector.cli.main import main
from tests.harness import Collector
from tests.job_site import cluster, slow_to

pytestmark = pytest.mark.slow


def listed(collector, **query):
    alerts, cursor = [], {}
    while True:
        page = collector.http.get("/api/v1/alerts", params=query | cursor).raise_for_status().json()
        alerts += [(each["device"], each["gpu_hours_lost"]) for each in page["alerts"]]
        if not page["next"]:
            return alerts
        cursor = {"cursor": page["next"]}


def test_alerts_carry_their_cost_sort_by_it_and_keep_it_over_a_restart(tmp_path, capsys):
    def fail(port):
        site.ber(port, 2e-4, fec_uncorrectable_codewords=50)

    with cluster(tmp_path, warm_s=0, interval=60) as site:
        fail("gpu3 mlx5_1")
        site.play(180).start(big="gpu[0-1]", small="gpu[2-3]").play(480)
        fail("gpu0 mlx5_0")
        slow_to(site, 0.5, ("gpu0", "gpu1")).play(300)
        fail("gpu2 mlx5_0")
        slow_to(site, 0.8, ("gpu2", "gpu3")).play(360).bump("leaf1 swp12", both=True, link_downs=5)
        collector = site.play(60).collector
        assert {hours for _, hours in listed(collector)} == {None}
        for _ in range(2):  # loading pandas may use up a round
            collector.run(collector.service.fabric_side.costs.estimate())
        big, small = (site.impact(job)["gpu_hours_lost"] for job in ("big", "small"))
        costs = [("gpu0", big), ("gpu2", small), ("leaf1", None), ("gpu3", None)]
        assert big > small > 0
        assert [listed(collector, sort="cost", limit=limit) for limit in (1, 2, 3, 9)] == [costs] * 4
        assert listed(collector, sort="cost", device="gpu2") == costs[1:2]
        assert [device for device, _ in listed(collector, limit=1)] == ["leaf1", "gpu2", "gpu0", "gpu3"]
        assert collector.http.get("/api/v1/alerts", params={"cursor": f"c1_{'0' * 16}"}).status_code == 400
        assert main(["alerts", "--sort", "cost", "--json", "--http", collector.url]) == 0
        assert json.loads(capsys.readouterr().out)["alerts"][0]["job_costs"] == [{"id": "big", "gpu_hours_lost": big}]
        assert main(["alerts", "--http", collector.url]) == 0 and "GPU-hours" in capsys.readouterr().out
    with Collector(tmp_path, clock=collector.clock) as collector:
        assert listed(collector, sort="cost") == costs
