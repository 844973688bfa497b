import pytest
from playwright.sync_api import expect

from tests.harness import Collector

pytestmark = pytest.mark.needs("chromium")


@pytest.fixture
def collector(tmp_path, page):
    page.set_viewport_size({"width": 1280, "height": 800})
    with Collector(tmp_path) as collector:
        yield collector


def suffer(collector, fabric, *faults):
    simulation = collector.simulate(fabric, workload="moe")
    collector.in_engine(lambda: collector.service.fabric_side.set_topology(simulation.topology))
    collector.play(simulation, 40)
    for fault in faults:
        simulation.inject(*fault)
    collector.play(simulation, 50 if faults else 0)


def tile(page, name):
    return page.locator(".tile", has=page.get_by_text(name, exact=True))


def test_a_search_gives_a_healthy_hosts_rack_and_its_place_on_a_folded_map(page, collector):
    suffer(collector, "rail-1024")
    [rack] = [
        each["rack"] for each in collector.http.get("/api/v1/devices").json()["devices"] if each["name"] == "gpu077"
    ]
    page.goto(collector.url)
    expect(page.locator(".totals")).to_contain_text("2,048 links")
    page.get_by_role("searchbox").fill("gpu077")
    page.keyboard.press("Enter")
    page.get_by_role("link", name=rack, exact=True).first.click()
    expect(page.locator(".tile.sought")).to_have_text("gpu077")
    expect(page.locator(".tile.sought")).to_be_in_viewport()
    expect(page.locator("main h2").first).to_contain_text(f"gpu077 in {rack}")

    page.get_by_role("link", name="Whole fabric").click()
    page.locator('[data-tier="host"] .tile.group').first.click()
    expect(page.locator('[data-tier="host"] .tile').first).to_have_text("gpu001")
    assert "gpu001" in page.url
    assert page.errors == []


def test_a_bad_link_is_drawn_over_the_tiles_that_it_crosses_with_a_dot_on_each_end(page, collector):
    suffer(collector, "rail-512", ("link_down", "gpu036", "mlx5_2"), ("dirty_connector", "leaf13", "swp33"))
    [alert] = collector.alerts(kind="link_down")
    page.goto(collector.url)
    dots = page.locator(".fault.critical circle")
    expect(dots).to_have_count(2)
    touched = dots.evaluate_all(
        """dots => dots.map(dot => {
            const {x, y, width, height} = dot.getBoundingClientRect();
            const near = [-2, 2].map(step => document.elementFromPoint(x + width / 2, y + height / 2 + step));
            return near.map(each => each.closest(".tile")?.querySelector(".label").textContent).find(Boolean);
        })"""
    )
    assert set(touched) == {alert["device"], alert["peer_device"]}
    # The wires let clicks through. Once they do not, a hit test tells what is painted on top.
    is_on_top = page.locator(".fault.critical path").last.evaluate(
        """line => {
            line.style.pointerEvents = "stroke";
            return Array.from({length: 16}, (_, step) => line.getTotalLength() * (step + 2) / 20)
                .map(length => line.getPointAtLength(length).matrixTransform(line.getScreenCTM()))
                .map(({x, y}) => document.elementFromPoint(x, y) === line);
        }"""
    )
    assert all(is_on_top)


def test_five_storms_are_all_counted_and_a_storms_page_dims_another_fault(page, collector):
    roots = [f"gpu{number:03}" for number in (2, 15, 28, 41, 54)]
    storms = [("stuck_nic", host, f"mlx5_{rail}") for rail, host in enumerate(roots)]
    suffer(collector, "rail-512", *storms, ("link_down", "gpu033", "mlx5_0"))
    page.goto(collector.url)
    expect(page.locator(".totals")).to_contain_text("5 storms")
    expect(page.locator(".tile.root .label")).to_have_text(roots)

    tile(page, roots[0]).click()
    expect(page.locator(".traced .tile.root .label")).to_have_text([roots[0]])
    expect(page.locator(".fault.critical")).to_have_css("opacity", "0.3")
    bold = page.locator(".tile").evaluate_all(
        """tiles => tiles
            .filter(tile => getComputedStyle(tile).opacity === "1" && getComputedStyle(tile).fontWeight === "700")
            .map(tile => tile.querySelector(".label").textContent)"""
    )
    assert bold == [roots[0]]
