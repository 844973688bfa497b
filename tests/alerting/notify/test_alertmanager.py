"""Against a real Alertmanager, with a webhook behind it."""

import json
import subprocess
import time
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from collector.alerting.notify import alertmanager
from tests.harness import Clock, Collector
from tests.support import eventually, free_port, running
from tests.toy_fabric import BAD, toy_fabric
from tests.webhook import Webhook

pytestmark = pytest.mark.needs("prometheus-alertmanager")
SHORT_HOLD = {"detectors": {"pause_storm": {"hold_s": 30}, "bad_link": {"hold_s": 30}}}


class Alertmanager:
    def __init__(self, directory, pager):
        self.address = f"127.0.0.1:{free_port()}"
        self.url, self._directory, self._pager = f"http://{self.address}", directory / self.address[10:], pager

    @contextmanager
    def up(self):
        route = {"receiver": "pager", "group_by": ["..."], "group_wait": "10ms", "group_interval": "100ms"}
        receiver = {"name": "pager", "webhook_configs": [{"url": self._pager.url}]}
        self._directory.mkdir(exist_ok=True)
        (config := self._directory / "config.yml").write_text(json.dumps({"route": route, "receivers": [receiver]}))
        flags = [f"--config.file={config}", f"--storage.path={self._directory}", f"--web.listen-address={self.address}"]
        with running(["prometheus-alertmanager", *flags, "--cluster.listen-address="], stderr=subprocess.DEVNULL):
            eventually(lambda: self.active() is not None)
            yield self

    def active(self):
        return httpx.get(f"{self.url}/api/v2/alerts", trust_env=False).json()

    def labels(self, name):
        return sorted(alert["labels"][name] for alert in self.active())


@pytest.fixture
def pager():
    with Webhook() as pager:
        yield pager


def lagging_clock():
    """Alertmanager goes by the real time: an end must be behind it, and a renewal ahead."""
    return Clock(int(time.time()) - 600)


def config(*managers):
    return SHORT_HOLD | {"notify": {"alertmanagers": [{"url": each.url} for each in managers]}}


def pages(pager):
    return [(alert["status"], alert["labels"]["kind"]) for body in pager.received for alert in body["alerts"]]


def test_a_storm_pages_once_and_then_resolves(tmp_path, pager):
    with (
        Alertmanager(tmp_path, pager).up() as manager,
        Collector(tmp_path, config(manager), clock=lagging_clock()) as collector,
    ):
        simulation = collector.simulate()
        storm = simulation.inject("stuck_nic", "gpu003")
        collector.play(simulation, 180)
        (paged,) = eventually(lambda: pager.received)[0]["alerts"]
        (alert,) = collector.alerts()
        assert (paged["labels"]["device"], paged["labels"]["alert_id"]) == ("gpu003", alert["id"])
        assert paged["annotations"]["runbook_url"] == f"{collector.url}/runbooks/pause_storm"
        assert "gpu003" in paged["annotations"]["hosts"]
        assert {"cost", "undo"} <= paged["annotations"].keys()
        simulation.clear(storm)
        collector.play(simulation, 120)
        eventually(lambda: len(pager.received) > 1)
        assert pages(pager) == [("firing", "pause_storm"), ("resolved", "pause_storm")]


def test_a_silenced_storm_does_not_page(tmp_path, pager):
    with (
        Alertmanager(tmp_path, pager).up() as manager,
        Collector(tmp_path, config(manager), clock=lagging_clock()) as collector,
    ):
        collector.http.post("/api/v1/silences", json={"device": "gpu003", "duration": "1h"}).raise_for_status()
        simulation = collector.simulate()
        simulation.inject("stuck_nic", "gpu003")
        collector.play(simulation, 90)
        assert collector.alerts(kind="pause_storm", state="firing")
        # The outbox keeps its order, so the storm would have come before this one.
        simulation.inject("dirty_connector", "gpu007")
        collector.play(simulation, 90)
        assert eventually(lambda: pages(pager)) == [("firing", "bad_link")]
        assert set(manager.labels("kind")) == {"bad_link"}


def test_a_rack_that_goes_down_pages_though_its_first_host_is_silenced(tmp_path, pager):
    with (
        Alertmanager(tmp_path, pager).up() as manager,
        Collector(tmp_path, config(manager), clock=lagging_clock()) as collector,
    ):
        simulation = collector.simulate()
        collector.play(simulation, 60)
        hosts = sorted({device for device, _ in simulation.inject("rack_reboot").truth.places})
        collector.http.post("/api/v1/silences", json={"device": hosts[0], "duration": "1h"}).raise_for_status()
        collector.play(simulation, 90)
        assert eventually(lambda: pages(pager)) == [("firing", "device_down")]
        assert manager.labels("device") == [hosts[0]]
        collector.http.post(
            "/api/v1/silences", json={"device": ",".join(hosts[1:]), "duration": "1h"}
        ).raise_for_status()
        eventually(lambda: not manager.active())


def test_a_storm_raised_while_alertmanager_is_down_pages_when_it_returns(tmp_path, pager):
    manager = Alertmanager(tmp_path, pager)
    with Collector(tmp_path, config(manager), clock=lagging_clock()) as collector:
        eventually(lambda: "alertmanager_1" in collector.http.get("/readyz").json()["problems"])
        simulation = collector.simulate()
        simulation.inject("stuck_nic")
        collector.play(simulation, 90)
        with manager.up():
            assert eventually(lambda: pages(pager)) == [("firing", "pause_storm")]
            eventually(lambda: collector.http.get("/readyz").json()["status"] == "ready")


def test_every_replica_is_told_and_one_that_restarts_is_told_again(tmp_path, pager):
    steady, restarting = Alertmanager(tmp_path, pager), Alertmanager(tmp_path, pager)
    with ExitStack() as first_run, steady.up():
        first_run.enter_context(restarting.up())
        with toy_fabric(tmp_path, config(steady, restarting), clock=lagging_clock()) as fabric:
            fabric.set("gpu01", "eth0", BAD)
            fabric.play(60)
            eventually(lambda: steady.labels("device") == restarting.labels("device") == ["gpu01"])
            valid_until = steady.active()[0]["endsAt"]
            first_run.close()
            with restarting.up():
                fabric.play(int(alertmanager.RESEND_S))
                eventually(lambda: restarting.labels("device") == ["gpu01"])
            eventually(lambda: steady.active()[0]["endsAt"] > valid_until)


def test_a_new_severity_and_a_graver_kind_each_end_the_old_labels(tmp_path, pager):
    with (
        Alertmanager(tmp_path, pager).up() as manager,
        toy_fabric(tmp_path, config(manager), clock=lagging_clock()) as fabric,
    ):
        fabric.set("gpu01", "eth0", BAD)
        fabric.play(60)
        eventually(lambda: manager.labels("severity") == ["warning"])
        (first_id,) = manager.labels("alert_id")
        for errors in range(0, 600, 100):
            fabric.set("gpu01", "eth0", BAD | {"symbol_errors": errors})
            fabric.play(10)
        eventually(lambda: manager.labels("severity") == ["critical"] and len(pages(pager)) == 3)
        assert manager.labels("alert_id") == [first_id]
        fabric.set("gpu01", "eth0", {"oper_up": 0})
        fabric.play(60)
        eventually(lambda: manager.labels("kind") == ["link_down"] and len(pages(pager)) == 5)
        assert manager.active()[0]["annotations"]["incident_id"] == first_id
        assert pages(pager).count(("resolved", "bad_link")) == 2


def test_an_alert_ends_at_once_though_our_clock_is_fast(tmp_path, pager):
    with Alertmanager(tmp_path, pager).up() as manager, toy_fabric(tmp_path, clock=lagging_clock()) as fabric:
        fabric.set("gpu01", "eth0", BAD)
        fabric.play(60)
        alert, ahead = fabric.get("alerts")["alerts"][0] | {"url": fabric.collector.url}, time.time() + 20
        for sent, active in ((alertmanager.firing(alert, alert, ahead), 1), (alertmanager.ended(alert, ahead), 0)):
            httpx.post(alertmanager.alerts_url(manager.url), json=[sent], trust_env=False).raise_for_status()
            assert len(manager.active()) == active
