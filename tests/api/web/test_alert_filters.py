import pytest
from playwright.sync_api import expect

from tests.toy_fabric import toy_fabric

pytestmark = pytest.mark.needs("chromium")


def test_a_filter_that_can_never_match_is_explained_and_the_page_stays_live(page, tmp_path):
    with toy_fabric(tmp_path) as fabric:
        page.goto(f"{fabric.collector.url}/?utm_source=chat#/alerts?device=gpu*")
        expect(page.locator("main .problem")).to_contain_text("device takes one name")
        expect(page.locator("#connection")).to_have_text("Live")
        expect(page.get_by_text("No alert matches")).to_have_count(0)
