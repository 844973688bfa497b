import re
from urllib.parse import parse_qs

import pytest
from playwright.sync_api import expect

from tests.job_site import SWITCHES, cluster

pytestmark = pytest.mark.needs("chromium")
ODD_ID = "ml/<img src=x>&a=1+2#"


def test_a_running_job_leads_to_its_verdict_its_events_in_time_and_what_was_not_seen(page, tmp_path):
    with cluster(tmp_path, silent=SWITCHES) as site:
        site.start(**{ODD_ID: "gpu[0-1]"}).play(20).drop_twice("gpu1 mlx5_0", timeouts=30_000)
        page.goto(f"{site.collector.url}/#/job")
        page.get_by_role("link", name=ODD_ID).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(f"Yes, the network harmed job {ODD_ID}")
        expect(page.locator(".timeline")).to_contain_text("30,000 retransmissions")
        expect(page.get_by_text("2 switches on the job's paths did not report")).to_be_in_viewport()
        drops = page.locator(".lane.flap a")
        assert [drop.get_attribute("x") for drop in drops.locator("rect").all()] == ["20%", "60%"]
        address, _, query = drops.first.get_attribute("href").partition("?")
        impact = site.impact(ODD_ID)
        assert (address, parse_qs(query)) == (
            "#/port",
            {"device": ["gpu1"], "port": ["mlx5_0"], "since": [impact["since"]], "until": [impact["until"]]},
        )
    assert [error for error in page.errors if "ERR_CONNECTION" not in error] == []


def test_the_form_asks_of_any_job_and_time_and_says_what_is_wrong_with_a_question(page, tmp_path):
    def ask(job, since=""):
        page.get_by_label("Job", exact=True).fill(job)
        page.get_by_label("Since").fill(since)
        page.get_by_role("button", name="Get verdict").click()

    with cluster(tmp_path) as site:
        site.start(**{"1234": "gpu[0-1]", "5678": "unseen1"}).play(30).start()
        page.goto(f"{site.collector.url}/#/job")
        expect(page.get_by_text("No job is listed as running")).to_be_visible()
        ask(" 1234 ")
        expect(page.get_by_role("heading", level=1)).to_have_text("No, the network did not harm job 1234")
        ask("5678")
        expect(page.get_by_role("heading", level=1)).to_contain_text("Not known")
        expect(page.get_by_text("blind spot")).to_be_visible()
        ask("1234", since="8h")  # the unwatched hours before the job are not its own
        expect(page.get_by_role("heading", level=1)).to_have_text("No, the network did not harm job 1234")
        ask("99")
        expect(page.get_by_text("No verdict: no such job")).to_be_visible()
        expect(page.locator("#connection")).to_have_text("Live")


def test_any_nodes_get_their_slowdown_and_an_alert_shows_its_cost(page, tmp_path):
    with cluster(tmp_path, warm_s=0, interval=30) as site:
        site.idle("gpu0 mlx5_1", "gpu1 mlx5_1")
        site.play(60).start(**{"1234": "gpu[0-1]"}).play(360).ber("gpu0 mlx5_0", 2e-4, fec_uncorrectable_codewords=50)
        for port in ("gpu0 mlx5_0", "gpu1 mlx5_0"):
            site.load(port, 0.2)
        site.play(360).collector.run(site.collector.service.fabric_side.costs.estimate())
        page.goto(f"{site.collector.url}/#/job")
        page.get_by_label("Or nodes").fill("gpu[0-1]")
        page.get_by_role("button", name="Get verdict").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Yes, the network harmed gpu[0-1]")
        expect(page.get_by_text("The job has been 50% slower since")).to_be_visible()
        expect(page.get_by_text("mlx5_1 carried nothing on any of the nodes")).to_be_visible()
        page.goto(f"{site.collector.url}/#/alerts")
        page.get_by_label("Order").select_option("cost")
        expect(page).to_have_url(re.compile("sort=cost"))
        expect(page.get_by_text("GPU-hours lost")).to_be_visible()
        page.get_by_role("link", name="bad link").click()
        expect(page.get_by_role("link", name="Job 1234")).to_contain_text("lost about 0.")
