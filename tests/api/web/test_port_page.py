import pytest
from playwright.sync_api import expect

from tests.harness import Clock, Collector
from tests.rig import START, Rig

pytestmark = pytest.mark.needs("chromium")
PORT, MARKUP = "leaf0 swp1", "<img src=x onerror=alert(1)>"


def test_a_ports_page_shows_both_ends_their_events_and_what_was_not_watched(page, tmp_path):
    rig = Rig(interval=60, neighbors=True)

    def play(samples):
        for _ in range(samples):
            collector.feed(rig.reports(), rig.now)

    with Collector(tmp_path, clock=Clock(START)) as collector:
        rig.redeclare(PORT, module_serial="OLD1")
        play(6)
        rig.ber(PORT, 1e-4, rx_power_dbm=-5.0, crc_errors=2)
        for _ in range(2):
            play(3)
            rig.bump(PORT, both=True, link_downs=1)
        play(3)
        rig.silent.add("leaf0")
        play(6)
        rig.heal()
        rig.redeclare(PORT, module_serial=MARKUP)
        play(6)

        page.goto(f"{collector.url}/#/port?device=leaf0&port=swp1")
        expect(page.locator(".ends p", has_text="leaf0 swp1")).to_contain_text("Link drops: 2.")
        expect(page.locator(".ends p", has_text="gpu0 mlx5_0")).to_contain_text("Link drops: 2.")
        expect(page.get_by_role("row").filter(has_text="Link drops")).to_have_count(4)
        expect(page.get_by_role("row").filter(has_text="New module")).to_contain_text(f"OLD1 -> {MARKUP}")
        expect(page.get_by_role("row").filter(has_text="Not watched").first).to_contain_text("7 min")
        light = page.locator("figure", has_text="RX power")
        expect(light.locator("output")).to_have_text(["1 dBm", "1 dBm"])
        box = light.locator(".u-over").bounding_box()
        page.mouse.move(box["x"] + box["width"] * 0.4, box["y"] + 20)
        expect(light.locator("output")).to_have_text(["-5 dBm", "1 dBm"])

        page.mouse.move(box["x"] + box["width"] * 0.85, box["y"] + 20)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] * 0.95, box["y"] + 20, steps=3)
        page.mouse.up()
        expect(page.locator(".ends p", has_text="leaf0 swp1")).to_contain_text("was watched throughout. No event.")
        assert page.errors == []

        page.goto(f"{collector.url}/#/port?device=leaf0&port=swp99")
        expect(page.get_by_text("No history to show: no such port")).to_be_visible()
