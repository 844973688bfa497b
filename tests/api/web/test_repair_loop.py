"""The repair loop as a technician goes through it."""

import pytest
from playwright.sync_api import expect

from tests.api.web.forms import submit
from tests.service.repairs.bench import NEAR, SETTLE_S, SOAK_S, Bench
from tests.support import free_port

pytestmark = pytest.mark.needs("chromium")
MARKUP = "<img src=x onerror=alert(1)>"


def record(page, work, **fields):
    page.get_by_role("button", name="Record a repair").click()
    page.get_by_label("What was done").select_option(label=work)
    submit(page, "Record", **fields)


def test_a_bad_cable_goes_from_its_alert_through_two_repairs_and_a_restart_to_acceptance(page, tmp_path):
    with Bench(tmp_path / "data", {"http": {"listen": f"127.0.0.1:{free_port()}"}}) as bench:
        bench.run(120).rig.ber(NEAR, 1e-4, rx_power_dbm=-4.0)
        bench.run(60)
        page.goto(bench.collector.url)
        page.locator(".card", has_text="Bad link").click()
        remedy, repairs = page.locator(".remedy"), page.locator(".repairs tbody tr")
        expect(remedy).to_contain_text("Inspect and clean")

        bench.unplug()
        record(page, "Cleaned the connectors", by="day shift", ticket="T-1")
        expect(repairs).to_contain_text("soaking")
        bench.run(SETTLE_S + 30)
        expect(repairs).to_contain_text("reopened")
        expect(repairs).to_contain_text("The fault carried on")
        expect(remedy).to_contain_text("Tried, with no lasting cure: cleaning.")

        bench.rig.heal()
        bench.fit(NEAR, "SPARE-7")
        bench.unplug()
        bench.run(20)
        record(page, "Replaced the module", ticket="T-2")
        expect(repairs.first).to_contain_text("LEAF0-SWP11 → SPARE-7")
        expect(repairs.first).to_contain_text("day shift · T-2")
        expect(repairs).to_have_count(2)
        bench.run(SETTLE_S + 120)
        expect(remedy).to_contain_text("Leave the link alone")

        bench.restart(down_s=SOAK_S)
        bench.run(60)
        page.get_by_role("link", name="Repairs", exact=True).click()
        expect(repairs.first).to_contain_text("soaking")
        bench.run(SOAK_S)
        expect(repairs.first).to_contain_text("verified")
        expect(page.locator(".panel", has_text="Repeat offenders")).to_contain_text(NEAR)
        expect(page.get_by_role("row", name="ACME AX-400").get_by_role("cell").nth(5)).to_have_text("1")

        page.get_by_role("link", name="LEAF0-SWP11").click()
        installation = page.locator(".panel", has_text=f"In {NEAR}")
        for evidence in ("Bad link", "1.0e-4", "-4 dBm", "SPARE-7", "T-1"):
            expect(installation).to_contain_text(evidence)

        page.goto(f"{bench.collector.url}/#/report?since={bench.rig.now - 1200:.0f}")
        with page.expect_download() as download:
            page.get_by_role("button", name="Acceptance document").click()
        download.value.save_as(tmp_path / "acceptance.html")
    page.goto((tmp_path / "acceptance.html").as_uri())
    expect(page.locator(".result")).to_contain_text("16 passed (1 after a repair)")
    expect(page.locator("section#repaired")).to_contain_text(NEAR)
    expect(page.locator("section#repaired")).to_contain_text("module replaced, ticket T-2")


def test_a_repair_is_typed_in_shown_as_text_and_withdrawn(page, tmp_path):
    with Bench(tmp_path) as bench:
        page.goto(f"{bench.run(20).collector.url}/#/repairs")
        record(page, "Reseated", device="leaf0", port="swp99", note=MARKUP)
        expect(page.get_by_role("dialog")).to_contain_text("no such port")
        submit(page, "Record", port="swp11")
        expect(page.locator(".repairs tbody tr")).to_contain_text(MARKUP)
        page.get_by_role("button", name="Withdraw").click()
        submit(page, "Withdraw")
        expect(page.get_by_text("No repair has been recorded")).to_be_visible()

        page.get_by_label("Find a module by its serial").fill("a/b?c")
        page.keyboard.press("Enter")
        expect(page.get_by_text("No port is known to have had")).to_be_visible()
