from dataclasses import replace

import pytest

from collector.engine import Engine
from collector.model.facts import DeviceFacts
from collector.model.log_events import LogEvent
from collector.model.samples import Column, Declaration, Port, Report
from tests.inspecting import faults_in, inspect_files
from tests.rig import START, Rig, at, warm

pytestmark = pytest.mark.slow


def without_ports(rig, *ports):
    for port in ports:
        del rig.rates[at(port)]
    return rig


def test_a_planned_port_of_a_host_that_stops_giving_values_is_a_missing_adapter():
    rig = warm()
    rig.rates[at("gpu1 mlx5_1")] = {}
    assert rig.run(80).seen == []
    assert rig.run(40).seen == ["adapter_missing gpu1 mlx5_1"]
    assert rig.only.severity == "warning"  # its switch still gets its traffic
    rig.heal()
    assert rig.run(90).only.state == "resolved"


def test_a_planned_port_that_many_hosts_never_had_is_one_alert():
    rig = without_ports(Rig(), "gpu0 mlx5_1", "gpu1 mlx5_1", "gpu2 mlx5_1").run(100)
    assert (rig.seen, len(rig.only.faulty)) == (["adapter_missing gpu0 mlx5_1"], 3)
    assert "2 other hosts" in rig.only.summary


def test_a_host_that_has_other_names_for_its_ports_than_the_plan_lacks_none():
    rig = Rig()
    for nic in (0, 1):
        rig.ports[at(f"gpu1 mlx5_{nic}")] = Port(f"ib{nic}")
    assert rig.run(200).seen == []


def test_a_port_is_missed_by_the_name_that_the_plan_has_for_its_fellows():
    rig = without_ports(Rig(), "gpu1 mlx5_1")
    rig.ports[at("gpu1 mlx5_0")] = Port("ib0", aliases=("mlx5_0",))
    assert rig.run(100).seen == ["adapter_missing gpu1 mlx5_1"]


def test_a_port_that_its_switch_has_shut_is_not_missed():
    rig = without_ports(Rig(), "gpu1 mlx5_1")
    rig.set("leaf1 swp2", admin_up=0, oper_up=0)
    assert rig.run(200).seen == []


def test_a_link_that_went_down_first_gives_way_to_the_missing_adapter():
    rig = warm()
    rig.both("gpu1 mlx5_1", oper_up=0)
    without_ports(rig.run(60), "gpu1 mlx5_1").run(100)
    assert [(each.kind, each.state) for each in rig.alerts.values()][1:] == [("adapter_missing", "firing")]
    assert next(iter(rig.alerts.values())).superseded_by == rig.last.id


class Hosts:
    """Hosts with no plan. Each has a speed for each adapter, by GUID, and names them in that order as a boot does."""

    def __init__(self, **speeds):
        self.adapters = {host: dict(enumerate(each, 1)) for host, each in speeds.items()}
        self.engine, self.now, self.alerts, self.facts = Engine(), START, {}, {}

    def report(self, host):
        adapters = self.adapters[host]
        ports = tuple(Port(f"mlx5_{n}", aliases=(f"0x{host[3:]:0>8}{guid:08}/1",)) for n, guid in enumerate(adapters))
        declaration = Declaration(host, ports, (Column("oper_up"), Column("speed_gbps")), 30, role="host")
        rows = [{"oper_up": 1, "speed_gbps": speed} if speed else {"oper_up": 0} for speed in adapters.values()]
        return replace(Report.from_values(declaration, self.now, rows), facts=self.facts.get(host))

    def run(self, seconds=150):
        for _ in range(seconds // 30):
            self.now += 30
            self.alerts |= {each.id: each for each in self.engine.step(map(self.report, self.adapters), self.now)}
        self.alerts |= {each.id: each for each in self.engine.finish()}
        assert not self.engine.diagnoser.stage.failures
        return [(each.kind, each.device, each.state) for each in self.alerts.values() if "adapter" in each.kind]

    def restart_collector(self):
        devices = self.engine.ports.devices
        checkpoints, self.engine = devices.checkpoints(list(devices.reporters)), Engine()
        for checkpoint in checkpoints:
            self.engine.restore(checkpoint)
        self.engine.diagnoser.restore(list(self.alerts.values()), {}, None, self.now)


FOUR, FIRING = [400] * 4, [("adapter_missing", "gpu1", "firing")]


@pytest.mark.parametrize("restart", ["never", "before", "after"])
def test_an_adapter_that_is_gone_after_a_reboot_is_named_by_its_guid_and_missed_until_it_is_back(restart):
    hosts = Hosts(gpu1=FOUR)
    hosts.run(60)
    del hosts.adapters["gpu1"][2]
    if restart == "before":
        hosts.restart_collector()
        hosts.engine.step([], hosts.now)
    assert hosts.run() == FIRING
    if restart == "after":
        hosts.restart_collector()
    assert hosts.run(300) == FIRING
    (alert,) = hosts.alerts.values()
    assert "has 3 adapter ports, while it had 4. It lacks mlx5_1 (GUID 0x0000000100000002)" in alert.summary
    assert (alert.stale, alert.drain["advice"]) == (False, "drain_host")
    hosts.adapters["gpu1"][9] = 400
    assert hosts.run() == [("adapter_missing", "gpu1", "resolved")]


def test_hosts_that_lose_an_adapter_alike_are_one_alert_that_outlasts_a_restart():
    hosts = Hosts(gpu1=FOUR, gpu2=FOUR, gpu3=FOUR)
    hosts.run(60)
    for adapters in hosts.adapters.values():
        del adapters[2]
    assert hosts.run() == FIRING
    hosts.restart_collector()
    assert hosts.run(300) == FIRING
    (alert,) = hosts.alerts.values()
    assert alert.drain["hosts"] == ["gpu1", "gpu2", "gpu3"]
    for adapters in hosts.adapters.values():
        adapters[9] = 400
    assert hosts.run() == [("adapter_missing", "gpu1", "resolved")]


def test_a_failed_probe_takes_over():
    hosts = Hosts(gpu1=FOUR, gpu2=FOUR, gpu3=FOUR)
    hosts.run(60)
    del hosts.adapters["gpu1"][2]
    assert hosts.run() == FIRING
    hosts.facts["gpu1"] = DeviceFacts({}, (LogEvent("1", hosts.now, "probe_failed", "failed", "", "0000:40:00.0"),))
    assert hosts.run(900) == [("adapter_missing", "gpu1", "resolved"), ("adapter_fault", "gpu1", "firing")]


def test_a_port_that_the_agent_is_told_to_leave_out_is_not_missed():
    hosts = Hosts(gpu1=FOUR, gpu2=FOUR, gpu3=FOUR)
    hosts.run(60)
    del hosts.adapters["gpu1"][4]
    hosts.facts["gpu1"] = DeviceFacts({("", "ports_left_out"): "mlx5_3"})
    assert hosts.run() == []


@pytest.mark.parametrize(
    ("own", "others", "is_missed"),
    [
        ([400] * 3, FOUR, True),
        ([400], [400] * 2, True),
        ([400] * 3 + [100, 0], [*FOUR, 100, 0], True),
        ([400, 400, 400, 0], FOUR, False),  # down
        ([400, 400, 400, 200], FOUR, False),  # slow
        ([200] * 3, FOUR, False),  # another generation
        (FOUR, [*FOUR, 100], False),  # no adapter for storage
        (FOUR, [*FOUR, 0], False),  # no spare
        ([400], FOUR, False),  # a login node
        (FOUR, FOUR * 2, False),
    ],
)
def test_against_like_hosts(own, others, is_missed):
    assert Hosts(gpu1=own, gpu2=others, gpu3=others).run(120) == FIRING * is_missed


def netdevs(*buses):
    return "\n".join(f"mlx5_{n} port 1 ==> ibp{bus}s0 (Up)" for n, bus in enumerate(buses))


def lspci(*buses, model="ConnectX-7"):
    return "\n".join(f"{bus}:00.0 Ethernet controller: Mellanox Technologies [{model}]" for bus in buses)


def ibstat(*numbers):
    return "\n".join(f"CA 'mlx5_{n}'\n\tCA type: MT4129\n\tPort 1:\n\t\tState: Active" for n in numbers)


def booted(*buses, firmware="28.43.2026"):
    return "\n".join(f"[    9.000000] mlx5_core 0000:{bus}:00.0: firmware version: {firmware}" for bus in buses)


@pytest.mark.parametrize(
    ("own", "others", "lacks"),
    [
        (netdevs(18, 50, 60), netdevs(18, 40, 50, 60), "mlx5_3"),
        (booted(18, 50, 60), booted(18, 40, 50, 60), "0000:40:00.0"),
        (booted(18, 50, 60, firmware="20.43.2026"), booted(18, 40, 50, 60), None),
        (booted(19, 51, 61), booted(18, 40, 50, 60), None),
        (netdevs(18, 40, 50, 60), f"{netdevs(18, 40, 50, 60)}\n{booted(18, 40, 50, 60)}", None),
        (lspci(18, 50, 60), lspci(18, 40, 50, 60), "0000:40:00.0"),
        (lspci(18, 40, 50, 60), f"{lspci(18, 40, 50, 60)}\n{lspci(70, model='ConnectX-6 Dx')}", None),
        (f"$ ibstat mlx5_0\n{ibstat(0)}", ibstat(0, 1), None),
        ("[    9.000000] eth0: link becomes ready", netdevs(18, 40), None),
    ],
)
def test_in_saved_output(tmp_path, own, others, lacks):
    reply = inspect_files(tmp_path, {"gpu1/out": own, "gpu2/out": others, "gpu3/out": others})
    assert faults_in(reply) == [("adapter_missing", None, "gpu1", None)] * bool(lacks)
    assert all(f"2 like hosts have 4. It lacks {lacks}." in each["summary"] for each in reply["faults"])


@pytest.mark.parametrize(
    ("buses", "is_missed"), [((18, 50), True), ((18, 40, 50), False), ((19, 51), False), ((), False)]
)
def test_against_the_boot_before_in_a_saved_log(tmp_path, buses, is_missed):
    log = f"{booted(18, 40, 50)}\n[    0.000000] Linux version 6.8.0\n{booted(*buses)}"
    summaries = [each["summary"] for each in inspect_files(tmp_path, {"gpu1/kern.log": log})["faults"]]
    assert summaries == ["gpu1 has 2 adapter ports, while it had 3. It lacks 0000:40:00.0."] * is_missed


def test_it_takes_over_from_a_stored_link_down_of_a_missing_adapter():
    rig = without_ports(Rig(), "gpu1 mlx5_1").run(100)
    stored, rig.alerts = replace(rig.only, kind="link_down", cause="missing_adapter", affected=()), {}
    rig.engine = Engine(rig.detectors, rig.topology)
    rig.engine.diagnoser.restore([stored], {}, None, rig.now)
    states = {each.kind: (each.state, each.incident_id) for each in rig.run(120).alerts.values()}
    assert states == {"link_down": ("resolved", stored.id), "adapter_missing": ("firing", stored.id)}
