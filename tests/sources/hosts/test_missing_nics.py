"""A NIC that is gone or disabled, from a sysfs tree through the agent to what a running collector answers."""

import shutil
import time
from contextlib import ExitStack, contextmanager

import pytest

from collector.model.samples import Column, Declaration, Port, Report
from collector.sources.hosts.ports import HostPorts
from collector.sources.hosts.sampler import Sampler
from collector.sources.hosts.sources import Host
from tests.api.metrics.scraping import by_port
from tests.harness import Collector
from tests.sources.hosts.machines import add_infiniband, add_roce, write
from tests.support import FABRICWATCH, eventually, running

pytestmark = pytest.mark.slow

PLAN = "device,port,peer_device,peer_port,role,peer_role\n" + "".join(
    f"gpu1,mlx5_{nic},leaf1,swp{nic},host,leaf\n" for nic in (0, 1)
)
LEAF = Declaration("leaf1", (Port("swp0"), Port("swp1")), (Column("admin_up"), Column("oper_up")))


def get(collector, route, **query):
    return collector.http.get(f"/api/v1/{route}", params=query).raise_for_status().json()


def words(collector):
    """What `check`, the port table and the metrics say of gpu1 and its second NIC."""
    ports = {each["port"]: each["health"] for each in get(collector, "ports", device="gpu1")["ports"]}
    is_up = by_port(collector, "oper_up").get(("gpu1", "mlx5_1")) == 1
    return get(collector, "check", node="gpu1")["status"], ports.get("mlx5_1"), is_up


@contextmanager
def planned(tmp_path, plan=PLAN, detectors=None, **options):
    config = {"topology": [write(tmp_path, {"plan.csv": plan}) / "plan.csv"]} if plan else {}
    with Collector(tmp_path / "data", config | {"detectors": detectors or {}}, **options) as collector:
        yield collector


class Site:
    """The agent's parts on the collector's clock. `leaf_sees` is the state of the second NIC's link at its switch."""

    def __init__(self, collector, root, leaf_sees=None):
        self.collector, self.root, self.leaf_sees = collector, root, leaf_sees
        self.restart_agent()

    def restart_agent(self):
        self._sampler, self._ports = Sampler(Host(self.root), 10), HostPorts(Declaration("gpu1", (), (), role="host"))

    def play(self, seconds):
        """Returns the words after each sample."""
        said = []
        for _ in range(seconds // 10):
            now = self.collector.clock.now + 10
            reports = [self._ports.report(self._sampler.sample(now), now)]
            if self.leaf_sees is not None:
                states = [{"admin_up": 1, "oper_up": state} for state in (1, self.leaf_sees)]
                reports.append(Report.from_values(LEAF, now, states))
            self.collector.feed(reports, now)
            said.append(words(self.collector))
        return said


def never_well(said):
    return not any(status == "healthy" or health == "ok" or is_up for status, health, is_up in said)


@pytest.fixture
def root(tmp_path):
    for nic in ("mlx5_0", "mlx5_1"):
        add_infiniband(tmp_path / "sys", nic)
    return tmp_path / "sys"


def remove_second(root):
    (root / "class/infiniband/mlx5_1").rename(root / "gone")


def test_the_real_agent_makes_an_alert_of_a_nic_that_vanishes_and_of_one_that_never_was(tmp_path, root):
    plan = PLAN + "".join(f"gpu2,mlx5_{nic},leaf1,swp{2 + nic},host,leaf\n" for nic in (0, 1))
    add_infiniband(tmp_path / "other", "mlx5_0")
    quick = {"adapter_missing": {"lasting_s": 1, "starting_s": 1}}
    with planned(tmp_path, plan, quick, clock=time.time) as collector:
        agent = [*FABRICWATCH, "agent", "--collector", collector.grpc_address, "--interval", 1]
        with (
            running([*agent, "--device", "gpu1", "--sysfs", root]),
            running([*agent, "--device", "gpu2", "--sysfs", tmp_path / "other"]),
        ):
            eventually(lambda: words(collector) == ("healthy", "ok", True))
            remove_second(root)
            eventually(lambda: words(collector) == ("unhealthy", "critical", False))
            eventually(lambda: get(collector, "check", node="gpu2")["status"] == "unhealthy")
            alerts = get(collector, "alerts", kind="adapter_missing")["alerts"]
    assert sorted((each["device"], each["port"]) for each in alerts) == [("gpu1", "mlx5_1"), ("gpu2", "mlx5_1")]


@pytest.mark.parametrize("leaf_sees", [None, 0, 1])
def test_a_nic_that_vanishes_is_one_alert_until_it_is_back_whatever_its_switch_sees(tmp_path, root, leaf_sees):
    with planned(tmp_path) as collector:
        site = Site(collector, root, None if leaf_sees is None else 1)
        assert site.play(80)[-1] == ("healthy", "ok", True)
        remove_second(root)
        site.leaf_sees = leaf_sees
        assert never_well(site.play(100))
        site.restart_agent()
        assert never_well(site.play(150))
        (alert,) = collector.alerts()
        assert (alert["kind"], alert["state"]) == ("adapter_missing", "firing")
        assert "vanished from gpu1" in alert["summary"] and "lspci" in alert["action"]

        (root / "gone").rename(root / "class/infiniband/mlx5_1")
        site.leaf_sees = None if leaf_sees is None else 1
        assert site.play(150)[-1] == ("healthy", "ok", True)
        assert [each["state"] for each in collector.alerts()] == ["resolved"]


def test_a_nic_that_vanishes_needs_no_plan_to_be_an_alert(tmp_path, root):
    with planned(tmp_path, plan=None) as collector:
        site = Site(collector, root)
        site.play(80)
        remove_second(root)
        assert never_well(site.play(150))
        assert [(each["state"], each["kind"]) for each in collector.alerts()] == [("firing", "adapter_missing")]


@pytest.mark.parametrize("collector_restarts", [False, True])
def test_a_vanished_nic_of_no_plan_is_still_missing_after_its_agent_restarts(tmp_path, root, collector_restarts):
    with ExitStack() as running_collector:
        site = Site(running_collector.enter_context(planned(tmp_path, plan=None)), root)
        site.play(80)
        remove_second(root)
        site.play(100)
        site.restart_agent()
        site.play(50)
        if collector_restarts:
            running_collector.close()
            site.collector = running_collector.enter_context(planned(tmp_path, plan=None, clock=site.collector.clock))
        assert {status for status, _, _ in site.play(200)} == {"unhealthy"}
        assert [each["state"] for each in site.collector.alerts()] == ["firing"]

        (root / "gone").rename(root / "class/infiniband/mlx5_1")
        assert site.play(150)[-1] == ("healthy", "ok", True)
        assert [each["state"] for each in site.collector.alerts()] == ["resolved"]


def test_a_vanished_nic_is_still_missing_when_a_reboot_gives_its_name_to_the_next(tmp_path, root):
    add_infiniband(root, "mlx5_2")
    with planned(tmp_path, plan=None) as collector:
        site = Site(collector, root)
        site.play(30)
        remove_second(root)
        site.play(50)
        (root / "class/infiniband/mlx5_2").rename(root / "class/infiniband/mlx5_1")
        site.restart_agent()
        assert {status for status, _, _ in site.play(150)} == {"unhealthy"}
        new, old = collector.alerts()
        assert (new["port"], new["state"], old["superseded_by"]) == (None, "firing", new["id"])


@pytest.mark.parametrize("leaf_sees", [None, 0, 1])
def test_a_planned_nic_that_is_missing_from_the_start_is_an_alert(tmp_path, root, leaf_sees):
    remove_second(root)
    with planned(tmp_path) as collector:
        said = Site(collector, root, leaf_sees).play(100)
        assert never_well(said) and said[-1][0] == "unhealthy"
        (alert,) = collector.alerts()
        assert "gpu1 does not report mlx5_1" in alert["summary"] and "lspci" in alert["action"]


@pytest.mark.parametrize(
    ("folder", "files"),
    [
        ("class/infiniband/mlx5_1/ports/1", {"state": "1: DOWN", "phys_state": "3: Disabled"}),
        ("class/infiniband/mlx5_1/ports/1", {"phys_state": "3: Disabled"}),
        ("class/net/eth1", {"flags": "0x1002", "operstate": "down"}),
        ("class/net/eth1", {"flags": "0x1002"}),
    ],
)
def test_a_planned_nic_that_is_disabled_is_no_alert_and_never_well(tmp_path, root, folder, files):
    if "eth1" in folder:
        shutil.rmtree(root / "class/infiniband/mlx5_1")
        add_roce(root, "mlx5_1", "eth1")
    with planned(tmp_path) as collector:
        site = Site(collector, root)
        assert site.play(30)[-1] == ("healthy", "ok", True)
        write(root / folder, files)
        assert set(site.play(100)) == {("unknown", "unknown", False)}
        assert get(collector, "check", node="gpu1")["reason"] == "gpu1 mlx5_1 is disabled."
        assert collector.alerts() == []
