import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from collector.model.jobs import Job
from sim_agents.demo_routes import fault_router
from sim_agents.simulation import Simulation
from sim_agents.tour import Tour
from tests.api.web.forms import submit
from tests.harness import Collector
from tests.support import eventually

pytestmark = pytest.mark.needs("chromium")
MARKUP, FORMULA, ODD_URL = "<img src=x onerror=alert(1)>", "=1+1", "a/b?c=d&e#f%"


@pytest.fixture
def collector(tmp_path):
    with Collector(tmp_path) as collector:
        yield collector


def with_faults(collector, *faults):
    simulation = collector.simulate(workload="moe")
    collector.play(simulation, 60)
    for fault in faults:
        simulation.inject(*fault)
    collector.play(simulation, 60)
    return simulation


def test_inject_a_fault_open_its_alert_see_root_and_victims_and_silence_it(page, tmp_path):
    simulation = Simulation("small", "moe", nuisances=False)
    tour = Tour(simulation, 3600, print)
    simulation.clear()
    with Collector(tmp_path, routers=[fault_router(tour)]) as collector:
        collector.play(simulation, 60)
        page.goto(collector.url)
        expect(page.get_by_text("Nothing is firing")).to_be_visible()
        page.get_by_role("button", name="Stuck NIC", exact=True).click()
        [fault] = eventually(lambda: simulation.faults)
        collector.play(simulation, 40)

        page.locator(".card", has_text="Pause storm").click()
        [alert] = collector.alerts()
        expect(page).to_have_url(f"{collector.url}/#/alerts/{alert['id']}")
        expect(page.locator("h1")).to_have_text(f"Pause storm at {fault.place}")
        expect(page.locator(".tile.root")).to_contain_text(fault.place.device)
        victims = {each["device"] for each in alert["affected"]} - {fault.place.device}
        assert len(victims) > 5
        assert set(page.locator(".tile.victim .label").all_text_contents()) == victims
        expect(page.locator(".steps li").nth(1)).to_contain_text(alert["peer_device"])
        expect(page.locator("path.spread.first")).to_have_count(1)
        expect(page.locator(".remedy")).to_contain_text(alert["action"])
        expect(page.locator("figure").first).to_contain_text(re.compile(r"Pausing the peer(9\d|100)"))
        expect(page.locator("figure canvas").first).to_be_visible()

        page.get_by_role("button", name="Acknowledge").click()
        submit(page, "Acknowledge", note="on it", by="night shift")
        expect(page.locator(".heading")).to_contain_text("Acknowledged")
        page.get_by_role("button", name="Silence").click()
        submit(page, "Silence", comment="reset planned")
        expect(page.locator(".heading")).to_contain_text("Silenced")
        [alert] = collector.http.get("/api/v1/alerts").json()["alerts"]
        assert (alert["acknowledgement_note"], len(alert["silenced_by"])) == ("on it", 1)

        page.get_by_role("link", name="See silences").click()
        expect(page.locator("tbody tr")).to_contain_text(["reset plannedby night shift"])
        page.get_by_role("button", name="End").click()
        submit(page, "End silence")
        expect(page.get_by_text("No silence is in force")).to_be_visible()
        page.get_by_role("button", name="More…").click()
        page.get_by_role("dialog").locator("select").select_option("link_down")
        submit(page, "Inject", device="leaf01", port="swp2")
        expect(page.locator("#demo")).to_contain_text("Link down at leaf01 swp2")
        page.get_by_role("button", name="Repair all").click()
        eventually(lambda: not simulation.faults)
        assert page.errors == []


def test_hostile_names_stay_text_on_every_page(page, collector):
    names = {"gpu001": MARKUP, "leaf01": FORMULA, "gpu002": ODD_URL}

    def renamed(report):
        old = report.declaration
        far = [each.neighbor and each.neighbor._replace(device=name(each.neighbor.device)) for each in old.ports]
        ports = tuple(each._replace(neighbor=end, description=MARKUP) for each, end in zip(old.ports, far, strict=True))
        return replace(report, declaration=replace(old, device=name(old.device), ports=ports, rack=MARKUP))

    def name(device):
        return names.get(device, device)

    simulation = collector.simulate(workload="moe")
    simulation.inject("stuck_nic", "gpu001", "mlx5_0", after_s=60)
    collector.run(collector.service.fabric_side.jobs.put([Job("7", MARKUP, FORMULA, (MARKUP,), simulation.start)]))
    for _ in range(12):
        collector.feed([renamed(report) for report in simulation.step()], simulation.now)
    [alert] = collector.alerts()
    collector.http.post("/api/v1/silences", json={"device": MARKUP, "duration": "1h", "comment": MARKUP})
    collector.http.post(f"/api/v1/alerts/{alert['id']}/acknowledge", json={"by": MARKUP, "note": MARKUP})

    for address, selector, text in (
        (f"alerts/{alert['id']}", "h1", MARKUP),
        (f"alerts/{alert['id']}", ".steps", FORMULA),
        ("alerts", "tbody", MARKUP),
        ("silences", "tbody", f"device: {MARKUP}"),
        ("ports?q=onerror", "tbody", FORMULA),
        ("", ".tile.root", MARKUP),
    ):
        page.goto(f"{collector.url}/#/{address}")
        expect(page.locator(f"main {selector}")).to_contain_text(text)
        expect(page.locator("main img")).to_have_count(0)
    page.locator(".tile", has_text=ODD_URL).click()
    expect(page.locator("tbody tr")).to_contain_text([f"{ODD_URL} mlx5_{number}" for number in range(4)])
    assert page.errors == []


def test_filter_alerts_then_search_for_a_port_and_see_its_history(page, collector):
    with_faults(collector, ("dirty_connector", "leaf02", "swp3"), ("link_down", "gpu007", "mlx5_3"))
    page.goto(f"{collector.url}/#/alerts")
    expect(page.locator("tbody tr")).to_have_count(2)
    expect(page).to_have_title("(2) Alerts · Fabricwatch")
    expect(page.locator("#demo")).to_be_hidden()
    page.get_by_label("Kind").select_option("bad_link")
    expect(page.locator("tbody tr")).to_have_text([re.compile("Bad linkleaf02 swp3")])
    page.get_by_label("State").select_option("resolved")
    expect(page.get_by_text("No alert matches")).to_be_visible()

    page.get_by_role("searchbox").fill("leaf02 swp3")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="leaf02 swp3", exact=True).click()
    page.get_by_role("link", name="Bad link").first.click()
    expect(page.locator(".remedy")).to_contain_text("Dirty connector")
    page.get_by_role("link", name="Runbook", exact=True).click()
    expect(page.locator("h1")).to_have_text("bad_link")
    assert page.errors == []


def test_an_unknown_alert_is_explained(page, collector):
    page.goto(f"{collector.url}/#/alerts/0123456789abcdef")
    expect(page.locator("h1")).to_have_text("No such alert")
