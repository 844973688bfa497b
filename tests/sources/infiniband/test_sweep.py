import asyncio
import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from collector.engine import Engine
from collector.model.samples import Declaration
from collector.sources.common.programs import Tools
from collector.sources.hosts.subnet.queries import ManagerQueries
from collector.sources.hosts.sysfs import Nic
from collector.sources.infiniband.diags import Diags
from collector.sources.infiniband.inventory import SubnetInventory
from collector.sources.infiniband.sweep import Sweeper
from tests.harness import Clock, Collector
from tests.inspecting import faults_in, inspect_paths
from tests.sources.infiniband.fabrics import (
    GPU1A,
    GPU2,
    LEAF,
    SPINE,
    T0,
    ibnetdiscover,
    node_id,
    simulated,
    subnet_manager,
)
from tests.support import FABRICWATCH, SHARED, eventually, fabricwatch, free_port, running

pytestmark = pytest.mark.needs("ibsim", "opensm", "ibqueryerrors")


class Watch:
    """Real sweeps into an engine, ten seconds apart on a clock of their own."""

    def __init__(self, console, timeout_s=120):
        self.console, self.clock, self.engine, self.alerts = console, Clock(T0), Engine(), {}
        self.sweeper = Sweeper(Diags(timeout_s), SubnetInventory(Declaration("", (), (), source="sweep")), self.clock)

    def sweep(self, times=1):
        for _ in range(times):
            self.clock.now += 10
            reports = asyncio.run(self.sweeper.sweep())
            self.alerts |= {alert.id: alert for alert in self.engine.step(reports, self.clock.now)}
        return {
            (report.declaration.device, port.name): report.port_values(row)
            for report in reports
            for row, port in enumerate(report.declaration.ports)
        }

    def found(self):
        return [(each.kind, each.device, each.port, each.peer_device, each.peer_port) for each in self.alerts.values()]


@contextmanager
def watching(folder, monkeypatch, net, with_manager=True):
    with simulated(folder, net, with_manager) as (environment, console), monkeypatch.context() as patch:
        patch.chdir(folder)
        for name, value in environment.items():
            patch.setenv(name, value)
        yield Watch(console)


@pytest.fixture
def watch(tmp_path, monkeypatch):
    with watching(tmp_path, monkeypatch, ibnetdiscover()) as watch:
        yield watch


def check_faults(watch, switch, erring, unplugged):
    """The cables are each a switch's name and port, and a host's name and port."""
    watch.sweep(3)
    assert (watch.found(), watch.sweeper.problems) == ([], [])
    for errors in (300, 700, 1200):
        watch.console(f"PerformanceSet {switch}[{erring[1]}] PortCounters.SymbolErrorCounter={errors}")
        values = watch.sweep()
    assert values[erring[:2]]["symbol_errors"] == 1200, "a sweep cleared the counter"
    assert watch.found() == [("bad_link", *erring)]
    watch.console(f"Unlink {switch}[{unplugged[1]}]")
    watch.sweep(5)
    (_, (kind, *cable)) = watch.found()
    assert (kind, {tuple(cable[:2]), tuple(cable[2:])}) == ("link_down", {unplugged[:2], unplugged[2:]})
    return values


@pytest.mark.parametrize("unplugged", [("leaf1", "2", "gpu1", "HCA-2"), ("leaf1", "3", "gpu2", "mlx5_0")])
def test_a_quiet_fabric_raises_nothing_and_each_fault_one_alert(watch, unplugged):
    values = check_faults(watch, node_id(LEAF), ("leaf1", "1", "gpu1", "mlx5_0"), unplugged)
    assert len({device for device, _ in values}) == 5, "the spines stay apart, and the aggregation node is left out"
    assert ("leaf1", "8") not in values
    assert values["gpu2", "mlx5_0"].items() >= {"speed_gbps": 200, "lanes": 4, "subnet_active": 1}.items()
    assert values["gpu2", "mlx5_0"]["tx_bytes"] == 288 * values["gpu2", "mlx5_0"]["tx_packets"] > 0


@pytest.mark.shared
def test_the_public_ndr_fabric_raises_nothing_and_each_fault_one_alert(tmp_path, monkeypatch):
    # ibsim knows no NDR.
    net = (SHARED / "data/topology/ibnetdiscover-ndr-dgx.txt").read_text().replace("4xNDR", "4xHDR")
    leaf = "A09-P1-IBLEAF-04-04"
    with watching(tmp_path, monkeypatch, net) as watch:
        erring, unplugged = (leaf, "1", "a08-p1-dgx-04-c01", "mlx5_5"), (leaf, "4", "a08-p1-dgx-04-c04", "mlx5_5")
        values = check_faults(watch, '"S-2c5eab0300b87b40"', erring, unplugged)
    assert sum(port["oper_up"] for port in values.values()) == 2 * (1114 - 40)


@pytest.mark.parametrize(
    ("guid", "attribute", "unread"),
    [(GPU2, 0x12, ("gpu2", "mlx5_0")), (GPU2, 0x01, ("gpu2", "mlx5_0")), (LEAF, 0x12, ("leaf1", "1"))],
    ids=["an adapter's counters", "its capabilities", "a switch's counters"],
)
def test_a_port_whose_counters_cannot_be_read_is_absent(watch, guid, attribute, unread):
    assert watch.sweep()[unread]["symbol_errors"] == 0
    watch.console(f"Error {node_id(guid)} 100 {attribute}")
    assert not watch.sweep().get(unread)
    assert "cannot be read" in watch.sweeper.problems[-1]


@pytest.mark.parametrize(
    ("program", "script", "problem"),
    [
        ("ibqueryerrors", "exec sleep 60", "ibqueryerrors: no answer in 3 s"),
        ("ibqueryerrors", "exit 0", "did not say which"),
        ("iblinkinfo", "echo 'discover failed' >&2; exit 1", "iblinkinfo: discover failed"),
        ("ibnetdiscover", "exit 0", "found no cable"),
    ],
)
def test_a_program_that_fails_or_hangs_shows_no_link_as_up(watch, tmp_path, monkeypatch, program, script, problem):
    (tmp_path / program).write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    broken = Watch(watch.console, timeout_s=3)
    assert not any(values.get("oper_up") for values in broken.sweep().values())
    assert problem in broken.sweeper.problems[0]


@pytest.mark.parametrize("attribute", ["", 0x15], ids=["any query", "its ports' states"])
def test_a_switch_that_does_not_answer_is_named_and_the_others_are_reported(watch, attribute):
    before = {device for device, _ in watch.sweep()}
    watch.console(f"Error {node_id(SPINE)} 100 {attribute}")
    values = watch.sweep(5)
    assert {device for device, _ in values} == before - {SPINE}
    assert values["gpu2", "mlx5_0"].items() >= {"oper_up": 1, "symbol_errors": 0}.items()
    assert f"no answer from {SPINE};" in watch.sweeper.problems[0]
    assert [each[:2] for each in watch.found()] == [("device_silent", SPINE)]


@pytest.fixture
def unmanaged(tmp_path, monkeypatch):
    with watching(tmp_path, monkeypatch, ibnetdiscover(), with_manager=False) as watch:
        yield watch


def manager_on(guid, folder, *options, **until):
    return subnet_manager(folder / guid, {"SIM_HOST": node_id(guid).strip('"')}, *options, **until)


def causes(watch):
    return [(each.kind, each.cause, each.device, each.severity, each.state) for each in watch.alerts.values()]


def asked_by_an_agent():
    nic = Nic("ibsim0", Path("ibsim0/ports/0"))
    return ManagerQueries().answers(Tools(), {nic: "1"})[nic].state


def test_a_subnet_without_a_manager_is_one_alert_until_one_starts(unmanaged, tmp_path):
    unmanaged.sweep(8)
    assert causes(unmanaged) == [("subnet_manager", "none", "gpu1", "critical", "firing")]
    with manager_on(GPU2, tmp_path):
        unmanaged.sweep(8)
        assert [(each.state, each.cause) for each in unmanaged.alerts.values()] == [("resolved", "none")]


def test_a_dead_master_is_found_though_every_port_stays_active(unmanaged, tmp_path):
    with manager_on(GPU2, tmp_path) as master:
        unmanaged.sweep(2)
        assert (causes(unmanaged), asked_by_an_agent()) == ([], "master")
        master.kill()
        master.wait()
        values = unmanaged.sweep(15)
    assert {port["subnet_active"] for port in values.values() if port["oper_up"]} == {1}
    assert (causes(unmanaged), asked_by_an_agent()) == (
        [("subnet_manager", "none", "gpu2", "warning", "firing")],
        "silent",
    )


def test_a_standby_raises_nothing_until_it_takes_over(unmanaged, tmp_path):
    (tmp_path / "eager.conf").write_text("sminfo_polling_timeout 500\npolling_retry_number 2\n")
    standing_by = manager_on(GPU1A, tmp_path, "-F", tmp_path / "eager.conf", "-p", "1", until="STANDBY")
    with manager_on(GPU2, tmp_path, "-p", "9") as master, standing_by:
        unmanaged.sweep(2)
        assert causes(unmanaged) == []
        master.kill()
        eventually(lambda: "SUBNET UP" in (tmp_path / GPU1A / "opensm.log").read_text())
        unmanaged.sweep(2)
        assert causes(unmanaged) == [("subnet_manager", "failover", "gpu2", "warning", "firing")]
        assert [each[1] for each in faults_in(inspect_paths(tmp_path / GPU1A / "opensm.log"))] == ["failover"]


def test_managers_whose_keys_differ_are_several_masters(unmanaged, tmp_path):
    with manager_on(GPU2, tmp_path), manager_on(GPU1A, tmp_path, "-k", "7"):
        unmanaged.sweep(15)
        assert [each[:2] for each in causes(unmanaged)] == [("subnet_manager", "several_masters")]


def test_the_command_streams_every_device_under_its_mapped_name(tmp_path):
    (tmp_path / "names").write_text(f'# The new hall\n{LEAF} "hall2-leaf1"\n')
    with simulated(tmp_path, ibnetdiscover()) as (environment, _), Collector(tmp_path / "data") as collector:
        command = [*FABRICWATCH, "sweep", "--collector", collector.grpc_address, "--interval", 1]
        command += ["--node-name-map", tmp_path / "names"]

        def swept():
            collector.feed()
            registrations = collector.service.port_side.admission.registrations
            return {
                name
                for name, registration in registrations.items()
                if registration.swept and registration.swept.sequence
            }

        with running(command, env=os.environ | environment, cwd=tmp_path) as sweep:
            eventually(lambda: len(swept()) == 5)
            sweep.terminate()
            assert sweep.wait(60) == 0
        assert swept() >= {"hall2-leaf1", "gpu1", "gpu2"}


def test_a_bad_node_name_map_is_refused_with_its_line(tmp_path):
    (tmp_path / "names").write_text(f'{LEAF} "leaf1"\nleaf2 {LEAF}\n')
    result = fabricwatch("sweep", "--collector", f"127.0.0.1:{free_port()}", "--node-name-map", tmp_path / "names")
    assert (result.returncode, "line 2" in result.stderr) == (2, True)
