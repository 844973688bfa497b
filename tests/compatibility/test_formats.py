"""Files of the released formats open whole. Never edit or regenerate one: a new version gets a file of its own.

Commit da87f2c wrote the recordings and the shard's message, and accepted the rest. They hold eight samples, 10 s apart,
of a leaf with two ports. The second port has a BER of 1e-4. The stores' dumps are in tests/store/format-1.
"""

import pytest

from collector.daemon.cluster.unpacker import Unpacker
from collector.engine import Engine
from collector.model.catalogue import Domain, Role
from collector.model.samples import Column, Endpoint, Port
from collector.model.updates import SIGNAL
from collector.sources.gnmi.profile import load_profiles
from collector.sources.saved.steps import read_steps
from sim_agents.scenario import load_scenario
from tests.compatibility.surface import FORMATS

START = 1_800_000_000.0


def assert_is_the_leaf(declaration):
    assert (declaration.device, declaration.role, declaration.interval_s) == ("leaf01", Role.LEAF, 10)
    assert (declaration.fabric, declaration.rack, declaration.boot_id) == ("east", "r01", "boot-1")
    assert Column("link_downs", 8, saturates=True) in declaration.columns
    assert declaration.ports == (
        Port("swp1", Endpoint("gpu001", "mlx5_0"), "SN1", "to gpu001", Domain.SCALE_OUT),
        Port("swp2", Endpoint("gpu001", "mlx5_1"), "SN2", "to gpu001", Domain.SCALE_OUT),
    )


@pytest.mark.parametrize("name", ["recording.parquet", "recording.csv"])
def test_a_recording_gives_back_every_value(name):
    reports = [report for step in read_steps([FORMATS / name]) for report in step.reports]
    assert [report.time for report in reports] == [START + 10 * number for number in range(8)]
    for number, report in enumerate(reports):
        assert_is_the_leaf(report.declaration)
        both = {"oper_up": 1, "speed_gbps": 400, "rx_power_dbm": -2.25, "link_downs": 1}
        both["rx_bytes"] = 2**63 + 1 + number * 10**11
        assert report.port_values(0) == both | {"fec_corrected_bits": number * 42_500}
        assert report.port_values(1) == both | {"fec_corrected_bits": number * 425_000_000}


@pytest.mark.anyio
async def test_a_shards_message_gives_its_alert():
    async def no_answer(shard, devices):
        return None

    update = (await Unpacker(no_answer).unpack("pod-1", (FORMATS / "shard-message.bin").read_bytes())).update
    [declaration] = update.declarations
    assert_is_the_leaf(declaration)
    assert update.times.tolist() == [START + 70]
    assert update.summary[SIGNAL["pre_fec_ber"]].tolist() == pytest.approx([1e-8, 1e-4], rel=1e-3)
    assert update.summary[SIGNAL["rx_power_dbm"]].tolist() == [-2.25, -2.25]
    engine = Engine()
    engine.diagnoser.take(update, update.now)
    engine.step([], update.now)
    [alert] = engine.finish()
    assert (alert.kind, alert.device, alert.port, alert.started_at) == ("bad_link", "leaf01", "swp2", START)


def test_a_gnmi_profile_keeps_every_key():
    profiles = load_profiles([FORMATS / "lab.yaml"])
    profile = profiles["lab"].file
    assert (profile.encoding, profile.timestamps, profile.suppress_repeats) == ("proto", "last_change", True)
    assert profile.ignore_ports.pattern == "mgmt.*"
    group = profile.subscribe["lab"]
    assert (group.origin, group.target, group.paths) == ("vendor", "COUNTERS", ("/lab/port[name=*]",))
    assert profiles["arista"].file.subscribe["queues"] and not profile.subscribe.get("queues")
    own, *inherited = profile.leaves
    assert tuple(inherited) == profiles["arista"].file.leaves
    assert own.under == ("/lab/port[name={port}]",)
    assert [rule and rule.model_dump(exclude_defaults=True) for rule in own.map.values()] == [
        {"name": "rx_discards_p{priority}"},
        {"name": "pfc_rx_pause_us_p{priority}", "scale": 0.001},
        {"name": "ecn_marked_packets", "sum": True},
        {"name": "oper_up", "values": {"up": 1, "testing": None, "*": 0}},
        {"name": "pre_fec_ber", "binary": True},
        None,
    ]


def test_a_scenario_plays_its_fault():
    scenario = load_scenario(FORMATS / "scenario.yaml")
    assert (scenario.workload, scenario.routing, scenario.expert_gpus, scenario.seed) == ("moe", "spray", 16, 7)
    simulation, engine = scenario.simulation(START), Engine()
    assert "pfc_rx_pause_us_p4" in simulation.column_names and "fec_bin_1" not in simulation.column_names
    [fault] = simulation.faults
    assert (fault.onset, fault.until, simulation.interval_s) == (START + 30, START + 630, 5)
    while simulation.now < START + scenario.duration_s:
        engine.step(simulation.step(), simulation.now)
    assert [(each.kind, each.device, each.port) for each in engine.finish()] == [("pause_storm", "gpu007", "mlx5_2")]
