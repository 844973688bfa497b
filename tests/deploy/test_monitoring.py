import re
from pathlib import Path

import pytest
import yaml

from tests.api.metrics.scraping import samples
from tests.deploy.shipped import DEPLOY, MANUAL, output
from tests.harness import Collector
from tests.support import ROOT, free_port

RULES = {
    rule["alert"]: rule for rule in yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())["groups"][0]["rules"]
}


@pytest.mark.needs("promtool")
def test_the_rules_fire_on_failures_and_only_then():
    output("promtool", "test", "rules", Path(__file__).with_name("rules_test.yml"))


def test_the_rules_use_metrics_that_exist():
    served = set(re.findall(r"^\w+", (ROOT / "tests/api/metrics/families.txt").read_text(), re.MULTILINE))
    used = {name for rule in RULES.values() for name in re.findall(r"fabricwatch_\w+", rule["expr"])}
    assert used and {name.removesuffix("_bucket") for name in used} <= served


def test_the_rule_for_stuck_notifications_knows_what_receivers_are_called(tmp_path):
    pattern = re.search(r'component=~"(.*?)"', RULES["FabricwatchNotificationsStuck"]["expr"])[1]
    receivers = [{"url": f"http://127.0.0.1:{free_port()}"}]
    with Collector(tmp_path, {"notify": {"alertmanagers": receivers, "webhooks": receivers}}) as collector:
        components = [each.labels["component"] for each in samples(collector, "component_up")]
    assert len([name for name in components if re.fullmatch(pattern, name)]) == 2


def test_every_rule_explains_itself_and_has_a_severity_that_is_routed():
    assert all(rule["annotations"]["summary"] for rule in RULES.values())
    assert {rule["labels"]["severity"] for rule in RULES.values()} == {"critical", "warning", "none"}


def test_the_manual_names_only_rules_that_exist():
    named = set(re.findall(r"`(Fabricwatch\w+)`", MANUAL))
    assert named and named <= set(RULES)


@pytest.mark.needs("promtool")
@pytest.mark.parametrize("folder", ["prometheus", "compose"])
def test_the_scrape_configs_are_valid(folder):
    output("promtool", "check", "config", "--syntax-only", DEPLOY / folder / "prometheus.yml")


@pytest.mark.needs("amtool")
@pytest.mark.parametrize(
    ("alert", "severity", "receiver"),
    [
        ("fabricwatch_pause_storm", "critical", "pager"),
        ("fabricwatch_link_degrading", "warning", "tickets"),
        ("FabricwatchHeartbeat", "none", "heartbeat"),
    ],
)
def test_alerts_reach_the_right_receiver(alert, severity, receiver):
    labels = [f"alertname={alert}", f"severity={severity}"]
    config = f"--config.file={DEPLOY / 'alertmanager.yml'}"
    assert output("amtool", "config", "routes", "test", config, *labels).split() == [receiver]
