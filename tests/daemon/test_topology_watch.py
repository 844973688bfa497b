from tests.harness import Collector


def write(path, cables):
    path.write_text(
        "device,port,peer_device,peer_port\n" + "".join(f"gpu{n},eth0,leaf,swp{n}\n" for n in range(cables))
    )


def test_a_plan_that_loses_its_cables_is_taken_only_on_a_reload(tmp_path):
    write(plan := tmp_path / "plan.csv", 10)
    with Collector(tmp_path / "data", {"topology": [plan]}) as collector:

        def reloaded(cables, always=False):
            write(plan, cables)
            collector.run(collector.daemon.reload_topology(always))
            collector.advance(10)
            in_force = len(collector.http.get("/api/v1/report").json()["cables"])
            return in_force, collector.http.get("/readyz").json()["problems"].get("topology")

        assert reloaded(0) == (10, "keeping the old graph: the new files have no cables, where there were 10")
        assert reloaded(5) == (5, None)
        cables, problem = reloaded(2)
        assert cables == 5
        assert "from 5 cables to 2; if that is right, send SIGHUP" in problem
        assert reloaded(2, always=True) == (2, None)


def test_a_plan_with_no_cables_shows_from_the_start(tmp_path):
    write(plan := tmp_path / "plan.csv", 0)
    with Collector(tmp_path / "data", {"topology": [plan]}) as collector:
        assert collector.http.get("/readyz").json()["problems"] == {"topology": "the files have no cables"}
