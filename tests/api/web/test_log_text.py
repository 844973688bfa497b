"""A line of the kernel's log can hold what a user chose, such as a program's name. It must steer nothing."""

import csv
import io
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from collector.sources.logs.kmsg import KernelLog
from tests.facts import FATAL, with_facts
from tests.harness import Clock, Collector
from tests.rig import Rig
from tests.support import eventually, fabricwatch
from tests.webhook import Webhook

MARKUP = "<img src=x onerror=alert(1)>"
ODD = f' \x1b[2J\u202e\r{MARKUP}",=1+1;=2 {{{{ .x }}}} {{address}} %s \\'
SHOWN = ODD.replace("\x1b", "?").replace("\u202e", "?").replace("\r", "?")


@pytest.fixture
def told(tmp_path):
    """A collector with the line's alert, and what its Alertmanager was sent."""
    (tmp_path / "kmsg").write_text(f"3,1,0,-;{FATAL}{ODD}\n")
    rig = with_facts(Rig(neighbors=True))
    log = KernelLog(tmp_path / "kmsg", "", lambda: rig.now)
    with Webhook() as hook:
        config = {"notify": {"alertmanagers": [{"url": hook.url}]}}
        with Collector(tmp_path / "data", config, clock=Clock(rig.now)) as collector:
            for sample in range(8):
                if sample == 4:
                    events = log.read({"0000:4f:00.0": "mlx5_0"}, rig.now)
                    rig.facts.by_device["gpu1"] = replace(rig.facts.by_device["gpu1"], events=events)
                collector.feed(rig.reports(), rig.now)
            log.close()
            yield collector, hook


@pytest.mark.slow
def test_in_json_a_terminal_alertmanager_csv_and_metrics(told):
    collector, hook = told
    (alert,) = collector.http.get("/api/v1/alerts").json()["alerts"]
    assert alert["evidence"]["line"] == FATAL + SHOWN

    printed = fabricwatch("alerts", "--http", collector.url).stdout
    assert "adapter_fault" in printed and not {"\x1b", "\u202e"} & set(printed)

    sent = eventually(lambda: [alert for batch in hook.received for alert in batch])[0]
    assert SHOWN in sent["annotations"]["summary"] and MARKUP not in str(sent["labels"])

    table = collector.http.get("/api/v1/report", params={"since": "1m", "format": "csv"}).text
    cells = [cell for row in csv.reader(io.StringIO(table)) for cell in row]
    assert any(MARKUP in cell for cell in cells) and ";=" not in table and not any(each[:1] == "=" for each in cells)

    metrics = collector.http.get("/metrics").text
    assert list(text_string_to_metric_families(metrics)) and MARKUP not in metrics


@pytest.mark.needs("chromium")
def test_on_the_web_page(page, told):
    page.goto(f"{told[0].url}/#/port?device=gpu1&port=mlx5_0")
    expect(page.get_by_text(MARKUP).first).to_be_visible()
    assert page.locator("img[src=x]").count() == 0 and page.errors == []
