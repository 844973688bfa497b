import pytest
from playwright.sync_api import expect

from tests.answers.acceptance.new_site import Site

pytestmark = pytest.mark.needs("chromium")


def test_a_run_is_judged_and_its_papers_are_downloaded_with_a_read_token(page, tmp_path):
    (token := tmp_path / "token").write_text("read-token-of-this-test")
    with Site(tmp_path, {"http": {"read_token_file": token}}).running() as site:
        site.play(5)
        site.counts["gpu3"]["link_downs"] += 1
        site.play(7)
        page.goto(f"{site.collector.url}/#/report")
        page.get_by_label("Token", exact=True).fill(token.read_text())
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Not proven")).to_be_visible()

        page.get_by_label("Preset").select_option("nvidia")
        page.get_by_label("Least time watched").fill("ten")
        page.get_by_role("button", name="Judge cables").click()
        expect(page.locator("form .problem")).to_contain_text("'ten' is not a duration")
        page.get_by_label("Least time watched").fill("10m")
        page.get_by_role("button", name="Judge cables").click()
        expect(page.locator(".totals")).to_contain_text("2 pass")
        expect(page.get_by_role("row", name="gpu3 eth0 went down")).to_contain_text("rack R2, U8, label <b>C3</b>")

        page.get_by_label("Title of the document").fill("Hall 4")
        for button, name in (("Technicians' list", "worklist.txt"), ("Acceptance document", "acceptance.html")):
            with page.expect_download() as download:
                page.get_by_role("button", name=button).click()
            assert download.value.suggested_filename == name
            download.value.save_as(tmp_path / name)
    assert "gpu3 eth0 (rack R2, U8" in (tmp_path / "worklist.txt").read_text()
    page.goto((tmp_path / "acceptance.html").as_uri())
    expect(page.get_by_role("heading", name="Cable acceptance: Hall 4")).to_be_visible()
    expect(page.locator(".result")).to_contain_text("2 passed, 1 failed")


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_text()


def test_every_download_is_the_report_on_screen_whatever_has_happened_since(page, tmp_path):
    with Site(tmp_path).running() as site:
        site.play(8)
        site.counts["gpu3"]["link_downs"] += 1
        site.play(4)
        page.goto(f"{site.collector.url}/#/report?since=6m&max_flaps=0")
        expect(page.get_by_role("heading", name="Failed")).to_be_visible()
        buttons = ("Acceptance document", "Technicians' list", "List as CSV")
        at_once = [downloaded(page, button) for button in buttons]
        assert all("gpu3 eth0 went down" in each for each in at_once)
        site.play(20)
        assert site.get(since="6m", max_flaps=0).json()["verdict"] == "pass"
        assert [downloaded(page, button) for button in buttons] == at_once


def test_nothing_is_downloaded_while_a_choice_has_not_been_judged(page, tmp_path):
    with Site(tmp_path).running() as site:
        site.play(12)
        page.goto(f"{site.collector.url}/#/report?since=10m")
        document = page.get_by_role("button", name="Acceptance document")
        page.get_by_label("Title of the document").fill("Hall 4")
        expect(document).to_be_enabled()
        page.get_by_label("Preset").select_option("nvidia")
        expect(document).to_be_disabled()
        expect(page.get_by_text("These choices have not been judged")).to_be_visible()
        page.get_by_role("button", name="Judge cables").click()
        expect(page.get_by_role("heading", name="Not proven")).to_be_visible()
        assert "NVIDIA" in downloaded(page, "Acceptance document")
