import pytest
from playwright.sync_api import expect

from tests.api.web.forms import submit
from tests.toy_fabric import BAD, toy_fabric

pytestmark = pytest.mark.needs("chromium")


def test_every_choice_silences_an_alert_that_has_several_places(page, tmp_path):
    with toy_fabric(tmp_path) as fabric:
        for host in ("gpu01", "gpu02", "gpu03", "gpu04"):
            fabric.set(host, "eth0", BAD)
        fabric.play(100)
        [alert] = fabric.get("alerts", state="firing")["alerts"]
        assert len(alert["faulty"]) == 4
        for choice in range(2):
            page.goto(f"{fabric.collector.url}/#/alerts/{alert['id']}")
            page.get_by_role("button", name="Silence", exact=True).click()
            page.locator("[name=scope]").select_option(index=choice)
            offered = page.locator("[name=scope] option").all_inner_texts()
            submit(page, "Silence")
            expect(page.get_by_role("dialog")).to_have_count(0)
            [silence] = fabric.get("silences")["silences"]
            assert fabric.get(f"alerts/{alert['id']}")["silenced_by"] == [silence["id"]]
            fabric.collector.http.delete(f"/api/v1/silences/{silence['id']}")
        assert offered == ["This incident", "Anything on leaf1"]


def test_an_alert_that_spreads_while_the_form_is_open_is_not_taken_for_silenced(page, tmp_path):
    with toy_fabric(tmp_path) as fabric:
        for port in ("swp1", "swp2", "swp3", "swp4"):
            fabric.set("leaf1", port, BAD)
        fabric.play(100)
        [alert] = fabric.get("alerts", state="firing")["alerts"]
        path = f"alerts/{alert['id']}"
        earlier = {"label": "Anything on gpu01", "matchers": {"device": "gpu01"}}
        shown = fabric.get(path)
        shown["silence_choices"][1:] = [earlier]
        page.route(f"**/api/v1/{path}", lambda route: route.fulfill(json=shown))
        page.goto(f"{fabric.collector.url}/#/{path}")
        page.get_by_role("button", name="Silence", exact=True).click()
        page.unroute(f"**/api/v1/{path}")
        page.locator("[name=scope]").select_option(label=earlier["label"])
        submit(page, "Silence")
        expect(page.get_by_role("dialog")).to_contain_text("this alert has spread beyond it")
        page.locator("[name=scope]").select_option(label="This incident")
        submit(page, "Silence")
        expect(page.get_by_role("dialog")).to_have_count(0)
        assert fabric.get(path)["silenced_by"] == [each["id"] for each in fabric.get("silences")["silences"]] != []
