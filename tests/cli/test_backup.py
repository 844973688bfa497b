import json
import shutil
import stat

import pytest

from tests.harness import Collector
from tests.support import eventually, fabricwatch
from tests.toy_fabric import BAD, toy_fabric
from tests.webhook import Webhook

pytestmark = pytest.mark.slow


def test_a_backup_of_a_running_collector_comes_back_over_a_killed_one_and_its_next_page_is_new(tmp_path):
    data, killed, backup = tmp_path / "data", tmp_path / "killed", tmp_path / "backup.zip"
    (settings := tmp_path / "collector.yaml").write_text(f"data_dir: {data}")
    with Webhook() as hook:
        config = {"notify": {"webhooks": [{"url": hook.url}]}}
        with toy_fabric(data, config) as fabric:
            fabric.set("gpu01", "eth0", BAD)
            fabric.play(60)
            eventually(lambda: hook.received and not fabric.collector.service.fabric_side.ledger.live.notices)
            saved = fabricwatch("backup", backup, "--config", settings, "--json")
            assert json.loads(saved.stdout)["warnings"] == [] and stat.S_IMODE(backup.stat().st_mode) == 0o600
            refused = fabricwatch("restore", backup, "--data-dir", data)
            assert refused.returncode == 2 and "stop it before you restore" in refused.stderr
            fabric.set("gpu07", "eth0", BAD)
            fabric.play(60)
            eventually(lambda: len(hook.received) == 2 and not fabric.collector.service.fabric_side.ledger.live.notices)
            shutil.copytree(data, killed)

        [aside] = json.loads(fabricwatch("restore", backup, "--data-dir", killed, "--json").stdout)["set_aside"]
        with toy_fabric(killed, config, clock=fabric.collector.clock) as fabric:
            assert [each["device"] for each in fabric.collector.alerts()] == ["gpu01"]
            fabric.set("gpu12", "eth0", {"oper_up": 0})
            fabric.set("leaf2", "swp12", {"oper_up": 0})
            fabric.play(60)
            eventually(lambda: "critical" in [body["alert"]["severity"] for body in hook.received])
    sequences = [body["sequence"] for body in hook.received]
    assert sequences == sorted(set(sequences))
    with Collector(aside, clock=fabric.collector.clock) as replaced:
        assert {each["device"] for each in replaced.alerts()} == {"gpu01", "gpu07"}
