import pytest
from playwright.sync_api import expect

from tests.api.web.forms import submit
from tests.toy_fabric import BAD, toy_fabric

pytestmark = pytest.mark.needs("chromium")


@pytest.fixture
def fabric(tmp_path):
    with toy_fabric(tmp_path) as fabric:
        fabric.set("leaf1", "up1", BAD)
        for end in (("gpu07", "eth0"), ("leaf2", "swp7")):
            fabric.set(*end, {"oper_up": 0})
        fabric.play(100)
        yield fabric


def address(fabric, kind):
    [alert] = fabric.collector.alerts(kind=kind)
    return f"{fabric.collector.url}/#/alerts/{alert['id']}"


def test_two_people_acknowledge_at_once_and_both_notes_are_kept(page, fabric):
    other = page.context.new_page()
    for tab in (page, other):
        tab.goto(address(fabric, "bad_link"))
        tab.get_by_role("button", name="Acknowledge").click()
    submit(page, "Acknowledge", by="day shift", note="ticket 4711")
    expect(page.get_by_role("dialog")).to_have_count(0)
    submit(other, "Acknowledge", by="night shift", note="spare ordered")
    expect(other.locator(".acknowledgement q")).to_have_text(["ticket 4711", "spare ordered"])
    expect(other.locator(".acknowledgement")).to_contain_text(["by day shift", "by night shift"])


def test_advice_is_printed_once_and_an_alert_in_its_hold_time_says_that_it_is_clearing(page, fabric):
    page.goto(address(fabric, "bad_link"))
    expect(page.locator(".remedy")).to_contain_text("That leaves leaf1 3 of its 4")
    assert page.locator("main").inner_text().count("Safe to take out now") == 1
    expect(page.locator(".heading")).not_to_contain_text("Clearing")
    fabric.set("leaf1", "up1", {})
    fabric.play(50)
    expect(page.locator(".heading .notice")).to_contain_text("Clearing: the latest samples no longer show")
    fabric.set("leaf1", "up1", BAD)
    fabric.play(50)
    expect(page.locator(".heading")).not_to_contain_text("Clearing")


def test_the_overview_names_the_unfit_nodes_that_the_drain_cap_leaves_in_service(page, fabric):
    page.goto(fabric.collector.url)
    expect(page.locator(".card")).to_have_count(2)
    expect(page.locator("aside")).not_to_contain_text("Drain cap reached")
    for number in range(1, 6):
        fabric.set("leaf1", f"swp{number}", {"oper_up": 0})
    fabric.play(60)
    notice = page.locator("aside").get_by_role("status")
    expect(notice).to_contain_text("2 unfit nodes still in service")
    expect(notice).to_contain_text("gpu04, gpu05")


def test_a_filter_keeps_the_focus(page, fabric):
    page.goto(f"{fabric.collector.url}/#/alerts")
    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_label("Severity").focus()
    page.keyboard.press("ArrowDown")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.get_by_label("Severity")).to_be_focused()
    page.get_by_role("textbox", name="Device").fill("gpu01")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No alert matches")).to_be_visible()
    expect(page.get_by_role("textbox", name="Device")).to_be_focused()


def test_going_back_closes_a_dialog(page, fabric):
    for kind, title in (("bad_link", "Bad link"), ("link_down", "Link down")):
        page.goto(address(fabric, kind))
        expect(page.locator("h1")).to_contain_text(title)
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.go_back()
    expect(page.locator("h1")).to_contain_text("Bad link")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert [alert["acknowledged_at"] for alert in fabric.collector.alerts()] == [None, None]


def test_the_alert_list_fits_a_phone(page, fabric):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{fabric.collector.url}/#/alerts")
    expect(page.locator("tbody tr")).to_have_count(2)
    edges = page.locator("nav a, .filters .field, td").evaluate_all(
        "all => all.map(each => each.getBoundingClientRect().right)"
    )
    assert max(edges) <= 375
    assert page.locator('[data-heading="What happened"]').first.bounding_box()["width"] > 280


def test_the_port_table_gives_the_reason_for_a_ports_health(page, tmp_path):
    with toy_fabric(tmp_path) as fabric:
        for errors in range(0, 6000, 500):
            fabric.set("leaf1", "up2", {"symbol_errors": errors})
            fabric.play(10)
        page.goto(f"{fabric.collector.url}/#/ports?device=leaf1")
        row = page.locator("tbody tr", has_text="critical")
        expect(row).to_contain_text("Bad link: leaf1 up2 keeps losing frames: 5,500 symbol errors")
        expect(page.locator(".reason")).to_have_count(1)
        row.get_by_role("link", name="Bad link").click()
        expect(page.locator("h1")).to_have_text("Bad link at leaf1 up2")


def test_an_alert_leads_to_its_job_and_to_its_ports_past(page, fabric):
    fabric.collector.http.put("/api/v1/jobs", json={"jobs": [{"id": "train#7", "nodes": "gpu07"}]})
    fabric.play(20)
    page.goto(address(fabric, "link_down"))
    page.get_by_role("link", name="Job train#7").click()
    expect(page.get_by_role("textbox", name="Job")).to_have_value("train#7")
    page.go_back()
    page.get_by_role("link", name="Plots and events").click()
    expect(page.locator(".ends")).to_contain_text("gpu07 eth0 was watched")
    assert page.errors == []


def test_a_reopened_alert_says_that_it_had_ended_and_asks_for_a_new_acknowledgement(page, fabric):
    [alert] = fabric.collector.alerts(kind="bad_link")
    fabric.collector.http.post(f"/api/v1/alerts/{alert['id']}/acknowledge", json={"by": "day shift"})
    for values, seconds in (({}, 350), (BAD, 50)):
        fabric.set("leaf1", "up1", values)
        fabric.play(seconds)
    page.goto(address(fabric, "bad_link"))
    expect(page.locator(".heading .notice")).to_contain_text("It had ended at")
    expect(page.locator(".heading .tag")).to_have_text(["Reopened"])
    expect(page.get_by_role("button", name="Acknowledge")).to_be_visible()
    expect(page.locator(".acknowledgement")).to_contain_text("by day shift")
