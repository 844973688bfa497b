import pytest
from playwright.sync_api import expect

from tests.api.web.forms import submit
from tests.toy_fabric import toy_fabric

pytestmark = pytest.mark.needs("chromium")


def test_a_correction_that_a_retry_could_not_save_is_not_passed_off_as_saved(page, tmp_path):
    def lose_the_answer(route):
        assert route.fetch().status == 201
        route.abort("timedout")

    with toy_fabric(tmp_path) as fabric:
        page.goto(f"{fabric.collector.url}/#/repairs")
        page.get_by_role("button", name="Record a repair").click()
        page.get_by_label("What was done").select_option("cleaned")
        page.route("**/api/v1/repairs", lose_the_answer, times=1)
        submit(page, "Record", device="gpu01", port="eth0")
        expect(page.get_by_role("dialog")).to_contain_text("may or may not have been saved")
        page.get_by_label("What was done").select_option("reseated")
        submit(page, "Record")
        expect(page.get_by_role("dialog")).to_contain_text("first try was saved, without your later changes")
        assert [each["action"] for each in fabric.get("repairs")["repairs"]] == ["cleaned"]
