import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.api.web.forms import submit
from tests.toy_fabric import toy_fabric

pytestmark = pytest.mark.needs("chromium")


@pytest.fixture
def fabric(tmp_path, page):
    with toy_fabric(tmp_path) as fabric:
        page.goto(f"{fabric.collector.url}/#/silences")
        page.get_by_role("button", name="New silence").click()
        yield fabric


def saved(fabric):
    return fabric.get("silences")["silences"]


def test_a_pattern_is_refused_or_counted_before_it_is_saved(page, fabric):
    for pattern, complaint in (
        ("gpu[01-08", "Device: a bracket in 'gpu[01-08' has no partner"),
        ("gpu03 gpu07", "Device: put commas between the names, as in gpu03,gpu07"),
        ("gpu[1-8]", "Not saved: no known device matches"),
    ):
        submit(page, "Silence", device=pattern)
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text(complaint)
    assert saved(fabric) == []
    page.get_by_role("textbox", name="Device").fill("gpu[01-08]*")
    expect(page.get_by_role("status")).to_contain_text("Matches 8 known devices: gpu01, gpu02")
    submit(page, "Silence")
    expect(page.locator("tbody")).to_contain_text("device: gpu[01-08]*")


def test_a_device_that_has_yet_to_report_is_silenced_at_the_second_press(page, fabric):
    submit(page, "Silence", device="gpu99")
    expect(page.get_by_role("dialog")).to_contain_text("press again")
    submit(page, "Silence")
    expect(page.locator("tbody")).to_contain_text("device: gpu99")


def test_a_save_whose_answer_is_lost_and_its_retry_make_one_silence(page, fabric):
    def lose_the_answer(route):
        if route.request.method == "POST":
            assert route.fetch().status == 201
            route.abort("timedout")
        else:
            route.continue_()

    page.route("**/api/v1/silences", lose_the_answer)
    submit(page, "Silence", device="gpu01")
    expect(page.get_by_role("dialog")).to_contain_text("may or may not have been saved")
    assert len(saved(fabric)) == 1
    page.unroute("**/api/v1/silences")
    submit(page, "Silence", comment="second try")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert [each["comment"] for each in saved(fabric)] == ["second try"]


def test_a_silence_takes_any_end_and_can_be_edited_and_errors_use_the_forms_words(page, fabric):
    def in_hours(hours):
        """As the browser's clock shows it, and as the API does."""
        at = fabric.collector.clock.now // 60 * 60 + hours * 3600
        utc = datetime.fromtimestamp(at, UTC)
        return utc.astimezone().strftime("%Y-%m-%dT%H:%M"), utc.strftime("%Y-%m-%dT%H:%M:00.000Z")

    problem = page.get_by_role("dialog").get_by_role("alert")
    submit(page, "Silence")
    expect(problem).to_have_text(re.compile("^Fill in a device, port, rack or kind"))
    page.locator("[name=duration]").select_option("until")
    submit(page, "Silence", device="gpu01", ends_at=in_hours(-1)[0])
    expect(problem).to_have_text("Until: the silence would be over already")
    submit(page, "Silence", ends_at=in_hours(5)[0])
    expect(page.locator("tbody")).to_contain_text("device: gpu01")
    [before] = saved(fabric)
    assert before["ends_at"] == in_hours(5)[1]

    fabric.play(60)
    page.get_by_role("button", name="Edit").click()
    expect(page.get_by_role("textbox", name="Device")).to_have_value("gpu01")
    submit(page, "Save", device="gpu[01-02]", ends_at=in_hours(9)[0])
    expect(page.locator("tbody")).to_contain_text("device: gpu[01-02]")
    assert saved(fabric) == [before | {"device": "gpu[01-02]", "ends_at": in_hours(9)[1]}]


def test_saving_an_edit_does_not_undo_a_colleagues(page, fabric):
    submit(page, "Silence", device="gpu01")
    page.get_by_role("button", name="Edit").click()
    path = f"/api/v1/silences/{saved(fabric)[0]['id']}"
    theirs = fabric.collector.http.put(path, json={"device": "gpu[01-04]", "duration": "8h"}).json()
    submit(page, "Save", comment="firmware")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("device is now gpu[01-04]")
    assert saved(fabric) == [theirs]
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("tbody")).to_contain_text("device: gpu[01-04]")
    page.get_by_role("button", name="Edit").click()
    submit(page, "Save", comment="firmware")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert saved(fabric) == [theirs | {"comment": "firmware"}]


def held_back(page, pattern, method):
    """Requests wait in the list until the test lets them go on."""
    held = []
    page.route(pattern, lambda route: held.append(route) if route.request.method == method else route.continue_())
    return held


def test_cancel_before_the_silence_is_sent_saves_nothing(page, fabric):
    held = held_back(page, "**/api/v1/matches*", "GET")
    submit(page, "Silence", device="gpu01")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("dialog")).to_contain_text("Not cancelled yet")
    for route in held:
        route.continue_()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert saved(fabric) == []


@pytest.mark.parametrize("leave", ["Cancel", "Escape", "another page"])
def test_leaving_after_the_silence_was_sent_ends_with_being_told_that_it_was_saved(page, fabric, leave):
    held = held_back(page, "**/api/v1/silences", "POST")
    with page.expect_request(lambda request: request.method == "POST"):
        submit(page, "Silence", device="gpu01")
    if leave == "Cancel":
        page.get_by_role("button", name="Cancel").click()
    elif leave == "Escape":
        page.keyboard.press("Escape")
    else:
        page.evaluate("location.hash = '#/alerts'")
    expect(page.get_by_role("dialog")).to_contain_text("Not cancelled yet")
    held[0].continue_()
    expect(page.get_by_role("dialog")).to_contain_text("Too late to cancel: this was saved")
    assert len(saved(fabric)) == 1
    page.get_by_role("button", name="Close").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
