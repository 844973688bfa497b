"""A typo in the plan, as a user meets it."""

import json

import pytest

from collector.cli.main import main
from collector.model.alert import rfc3339
from tests.harness import Clock, Collector
from tests.rig import START, Rig, two_tiers
from tests.support import eventually
from tests.webhook import Webhook


def write(path, leaf1):
    rows = "".join(f"{','.join((*link.a, *link.b))}\n" for link in two_tiers().links)
    path.write_text("device,port,peer_device,peer_port\n" + rows.replace("leaf1", leaf1))
    return path


@pytest.mark.parametrize("lldp", [True, False])
def test_it_is_one_notification_and_keeps_no_node_from_work_before_or_after_it_is_mended(tmp_path, lldp):
    rig, plan = Rig(neighbors=lldp, plan=False), write(tmp_path / "plan.csv", "leaf01")

    def run(seconds):
        for _ in range(seconds // 10):
            collector.feed(rig.reports(), rig.now)
        for node in ("gpu0", "gpu3"):
            check = collector.http.get("/api/v1/check", params={"node": node}).json()
            assert (check["status"], check["verified"]) == ("healthy", True)

    with Webhook() as hook:
        config = {"topology": [plan], "notify": {"webhooks": [{"url": hook.url}]}}
        with Collector(tmp_path / "data", config, clock=Clock(START)) as collector:
            run(120)
            (alert,) = collector.alerts()
            assert "says leaf01" in alert["summary"] and "means leaf1." in alert["summary"]
            assert (alert["drain"], alert["cost"]) == (None, "Nothing: only the plan changes.")
            impact = collector.http.get("/api/v1/impact", params={"nodes": "gpu[0-1]", "since": rfc3339(START + 30)})
            assert impact.json()["findings"] == []
            write(plan, "leaf1")
            collector.run(collector.daemon.reload_topology(False))
            run(90)
            eventually(lambda: len(hook.received) > 1)
    assert [each["event"] for each in hook.received] == ["firing", "resolved"]


def test_analyze_tells_it_as_one_warning(tmp_path, capsys):
    rows = [f"{START + at},{end.device},{end.port},1\n" for at in range(0, 120, 10) for end in Rig().peers]
    (recording := tmp_path / "samples.csv").write_text("time,device,port,oper_up\n" + "".join(rows))
    assert main(["analyze", str(recording), "--topology", str(write(tmp_path / "plan.csv", "leaf01")), "--json"]) == 0
    (alert,) = json.loads(capsys.readouterr().out)["alerts"]
    assert (alert["kind"], alert["cause"], alert["device"]) == ("miswired", "plan_error", "leaf1")
