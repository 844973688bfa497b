import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect

from sim_agents.demo_routes import fault_router
from sim_agents.simulation import Simulation
from sim_agents.tour import Tour
from tests.api.web.forms import submit
from tests.harness import Collector
from tests.support import free_port
from tests.toy_fabric import BAD, toy_fabric

pytestmark = pytest.mark.needs("chromium")


def with_a_bad_link(fabric):
    fabric.set("leaf1", "up1", BAD)
    fabric.play(100)
    return fabric.collector.alerts()[0]


@contextmanager
def proxy(target, prefix):
    """Serves `target` on another port, under `prefix` alone."""

    class Forwarder(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(prefix):
                self.send_error(404)
                return
            reply = client.get(self.path.removeprefix(prefix), headers={"Host": self.headers["Host"]})
            self.send_response(reply.status_code)
            self.send_header("Content-Type", reply.headers["Content-Type"])
            self.end_headers()
            self.wfile.write(reply.content)

    with (
        httpx.Client(base_url=target, trust_env=False, timeout=30) as client,
        ThreadingHTTPServer(("127.0.0.1", 0), Forwarder) as server,
    ):
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{prefix}"
        finally:
            server.shutdown()


def test_a_mistyped_token_is_an_error_in_its_dialog_and_costs_no_other_token(page, tmp_path):
    for kind in ("read", "write"):
        (tmp_path / kind).write_text(f"the-{kind}-token-of-this-test")
    http = {"read_token_file": tmp_path / "read", "write_token_file": tmp_path / "write"}
    with toy_fabric(tmp_path / "data", {"http": http}) as fabric:
        page.goto(f"{fabric.collector.url}/#/alerts/{with_a_bad_link(fabric)['id']}")
        problem = page.get_by_role("dialog").last.get_by_role("alert")
        submit(page, "Use token", token="wrong")
        expect(problem).to_contain_text("did not accept")
        submit(page, "Use token", token="the-read-token-of-this-test")
        page.get_by_role("button", name="Acknowledge").click()
        submit(page, "Acknowledge")
        expect(page.get_by_role("dialog").last).to_contain_text("write token")
        submit(page, "Use token", token="the-read-token-of-this-test")
        expect(problem).to_contain_text("That is the read token")
        submit(page, "Use token", token="the-wirte-token-of-this-test")
        expect(problem).to_contain_text("did not accept")

        page.reload()
        expect(page.locator("#connection")).to_have_text("Live")
        page.get_by_role("button", name="Acknowledge").click()
        submit(page, "Acknowledge")
        expect(page.get_by_role("dialog")).to_have_count(2)
        submit(page, "Use token", token="the-write-token-of-this-test")
        expect(page.locator(".heading")).to_contain_text("Acknowledged")
        expect(page.get_by_role("dialog")).to_have_count(0)


def test_links_work_on_another_port_and_under_a_prefix(page, tmp_path):
    with toy_fabric(tmp_path) as fabric, proxy(fabric.collector.url, "/tools/fabric/") as root:
        page.goto(f"{root}#/alerts/{with_a_bad_link(fabric)['id']}")
        page.get_by_role("link", name="Runbook", exact=True).click()
        expect(page).to_have_url(f"{root}runbooks/bad_link")
        page.get_by_role("link", name="Fabric", exact=True).click()
        page.get_by_role("link", name="API", exact=True).click()
        page.locator('.opblock-get [data-path="/api/v1/silences"]').click()
        page.get_by_role("button", name="Try it out").click()
        with page.expect_response(f"{root}api/v1/silences") as tried:
            page.get_by_role("button", name="Execute").click()
        assert tried.value.json() == {"silences": []}
        assert page.errors == []


def test_a_tab_carries_on_when_a_real_collector_replaces_the_demo(page, tmp_path):
    config = {"http": {"listen": f"127.0.0.1:{free_port()}"}}
    tour = Tour(Simulation("small", nuisances=False), 3600, print)
    with Collector(tmp_path / "demo", config, routers=[fault_router(tour)]) as collector:
        page.goto(collector.url)
        expect(page.locator("#connection")).to_have_text("Live")
        expect(page.locator("#demo")).to_be_visible()
        expect(page.get_by_text("No device has reported yet")).to_be_visible()
    expect(page.locator("#banner")).to_contain_text(re.compile("cannot be reached.*may no longer be true"))
    expect(page).to_have_title("Not live · Fabricwatch")
    with toy_fabric(tmp_path / "real", config):
        expect(page.locator("#connection")).to_have_text("Live")
        expect(page.locator(".totals")).to_contain_text("18 devices")
        expect(page.locator("#demo")).to_be_hidden()
        expect(page.locator("#banner")).to_be_hidden()


def test_while_the_collector_is_down_every_page_shows_what_is_known(page, tmp_path):
    config = {"http": {"listen": f"127.0.0.1:{free_port()}"}}
    with toy_fabric(tmp_path, config) as fabric:
        alert = with_a_bad_link(fabric)
        page.goto(fabric.collector.url)
        expect(page.locator("#connection")).to_have_text("Live")
    expect(page.locator("#connection")).to_have_text("Not live")
    page.locator("nav").get_by_role("link", name="Alerts").click()
    page.get_by_role("link", name="Bad link").click()
    expect(page.locator(".remedy")).to_contain_text(alert["action"])
    page.get_by_role("link", name="Fabric", exact=True).click()
    expect(page.locator(".tile")).to_have_count(18)
    expect(page.locator("#banner")).to_contain_text("may no longer be true")
    page.get_by_role("link", name="Silences").click()
    expect(page.locator("main")).to_contain_text("lost before this page was loaded")
    with Collector(tmp_path, config, clock=fabric.collector.clock):
        expect(page.get_by_text("No silence is in force")).to_be_visible()
        expect(page.locator("main")).not_to_contain_text("lost before")
