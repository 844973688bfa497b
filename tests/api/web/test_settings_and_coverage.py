import pytest
from playwright.sync_api import expect

from tests.api.web.troubled_hosts import ADDRESS, HOSTS, LINE, ODD_NETDEV, WRONG_MTU, troubled_hosts
from tests.harness import Collector
from tests.setting_fleet import adapters, reports_of

pytestmark = pytest.mark.needs("chromium")
SET_MTU = "ip link set dev eth1 mtu 9000"


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with troubled_hosts(tmp_path_factory.mktemp("data")) as collector:
        yield collector


def fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    return page.evaluate("document.documentElement.scrollWidth") <= 390


def test_odd_settings_come_first_and_lead_to_every_host_the_command_and_the_alert(page, collector):
    page.goto(f"{collector.url}/#/settings")
    expect(page.locator("main h2:not(.gap h2)")).to_have_text(["Odd ones", "Split", "Agreed", "Not read"])
    odd = page.locator(".value.warning")
    expect(odd.locator("code")).to_have_text(["1500", SET_MTU])
    expect(page.locator(".gap", has_text="a reading of ACS")).to_contain_text("Needs CAP_SYS_ADMIN")
    assert fits_a_phone(page)
    odd.get_by_role("button", name="All 40").click()
    expect(page.locator("dialog a")).to_have_text(WRONG_MTU)
    page.keyboard.press("Escape")
    odd.get_by_role("link", name="Open the alert").click()
    expect(page.locator("h1")).to_contain_text("Misconfigured at gpu100 mlx5_1")
    assert page.errors == []


def test_every_value_and_every_host_can_be_reached_among_a_thousand_and_more(page, tmp_path):
    hosts = {f"gpu{n}": adapters(1, firmware=f"1.{n if n < 12 else 99}") for n in range(1112)}
    with Collector(tmp_path) as collector:
        collector.feed(reports_of(hosts, collector.clock()))
        page.goto(f"{collector.url}/#/settings")
        page.get_by_role("link", name="5 more values").click()
        expect(page.locator(".value")).to_have_count(13)
        page.get_by_role("button", name="All 1,100").click()
        page.locator("dialog button", has_text="Show more").click()
        expect(page.locator("dialog a")).to_have_count(1100)
        page.get_by_label("Part of a name").fill("GPU1111")
        page.locator("dialog a").click()
        expect(page.locator(".own tr", has_text="Firmware")).to_contain_text("1.99")


def test_a_ports_page_has_its_settings_their_changes_and_what_was_not_read(page, collector):
    page.goto(f"{collector.url}/#/ports?device=gpu101&port=mlx5_1")
    expect(page.locator(".own .command")).to_have_text("ip link set dev 'eth`id`' mtu 9000")
    expect(page.get_by_text("MTU went from 9000 to 1500")).to_be_visible()
    expect(page.locator(".own p", has_text="ACS")).to_contain_text("not read ACS.")
    expect(page.locator(".panel", has_text="Kernel log")).to_contain_text("not read")
    page.goto(f"{collector.url}/#/ports?device=gpu101&port=mlx5_0")
    expect(page.locator(".own tr", has_text="MTU")).to_contain_text("agreed MTU9000")
    expect(page.get_by_text("MTU went from")).to_have_count(0)
    page.get_by_role("link", name="Plots and events").click()
    expect(page.locator("h1")).to_contain_text("History of")
    expect(page.locator(".own tr", has_text="MTU")).to_contain_text("9000")


def test_a_hosts_page_has_its_own_alert_and_its_log_as_text(page, collector):
    page.goto(f"{collector.url}/#/ports?device=gpu4")
    expect(page.locator("samp")).to_have_text(LINE)
    expect(page.locator(".panel", has_text="Firing on the whole device")).to_contain_text(ADDRESS)
    assert page.locator("main img").count() == 0 and fits_a_phone(page)


def test_coverage_leads_with_the_silent_switches_and_gives_a_remedy_and_every_device(page, collector):
    page.goto(collector.url)
    page.get_by_role("link", name="gaps in coverage").click()
    first, probes = page.locator(".gap").first, page.locator(".gap", has_text="Turn on probes")
    expect(first).to_contain_text("Read these switches14 devices")
    expect(probes.locator(".command")).to_have_text("--probe")
    expect(page.locator(".ignored")).to_have_text("Ignored by the config (on the bench): gpu9")
    expect(page.get_by_text("167 of 181 devices reporting")).to_be_visible()
    assert "`" not in page.locator("main").inner_text() and fits_a_phone(page)
    probes.get_by_role("button", name="All 167").click()
    expect(page.locator("dialog a")).to_have_text([host for host in HOSTS if host != "gpu9"])
    assert page.errors == []


def test_the_overview_does_not_count_an_ignored_host_as_not_reporting(page, tmp_path):
    with Collector(tmp_path, {"ignore": [{"device": "gpu1"}]}) as collector:
        collector.feed(reports_of({"gpu0": adapters(1), "gpu1": adapters(1)}, collector.clock()))
        page.goto(collector.url)
        expect(page.locator(".calm p")).to_have_text("Every device that is not ignored is reporting.")


def test_each_new_kind_reads_well_on_the_overview_and_on_its_page(page, collector):
    page.goto(collector.url)
    expect(page.locator(".card", has_text="Misconfigured").locator(".name")).to_have_text(
        "gpu100 mlx5_1 and 39 other devices"
    )
    expect(page.locator(".card", has_text="Subnet manager").locator(".tag")).to_have_text("No master")
    assert page.locator(".card code", has_text="reboot").count() == page.locator("main img").count() == 0
    expect(page.locator(".card", has_text="Misconfigured").locator(".command", has_text=SET_MTU)).to_have_count(1)
    expect(page.locator(".tile.warning").first).to_be_visible()
    assert page.locator('[data-tier="leaf"] .tile:not(.unknown)').all_inner_texts() == []  # no cable is to blame
    alerts = {alert["device"]: alert for alert in collector.alerts()}
    for device, heading, command in [
        ("gpu2", "PCIe degraded at gpu2 mlx5_0", "sudo lspci -vv -s 0000:20:00.0 | grep Lnk"),
        ("gpu3", "Adapter missing at gpu3", "lspci"),
        ("gpu5", "NVLink fabric at gpu5", "journalctl -u nvidia-fabricmanager"),
        ("gpu6", "Subnet manager at gpu6 mlx5_1", "systemctl start opensm"),
        ("gpu7", f"Adapter fault at gpu7 {ADDRESS}", f"journalctl -k -b | grep {ADDRESS}"),
        ("gpu100", "Misconfigured at gpu100 mlx5_1 and 39 other devices", SET_MTU),
    ]:
        page.goto(f"{collector.url}/#/alerts/{alerts[device]['id']}")
        expect(page.locator("h1")).to_have_text(heading)
        expect(page.locator(".remedy .command").first).to_have_text(command)
        assert "`" not in page.locator(".remedy").inner_text().replace(ODD_NETDEV, "") and fits_a_phone(page)
        expect(page.locator(".remedy")).not_to_contain_text("queues or routing")
        if device == "gpu7":
            expect(page.locator("samp")).to_have_text(LINE)
    page.get_by_role("link", name="Its values in the fleet").click()
    expect(page.locator(".difference strong")).to_have_text(["MTU"])
    assert page.errors == []
