"""A host whose name is spelled anew in the middle of a fault."""

from dataclasses import replace

import numpy as np
import pytest

from collector.engine import Engine
from collector.engine.diagnoser import Diagnoser
from collector.engine.ports.state import PLANNED_GBPS
from collector.model.samples import Declaration, Port
from collector.model.updates import SIGNAL
from tests.daemon.processes import plain_device, plain_report
from tests.rig import Rig, with_links

EAST, WEST = "gpu1.east.example", "gpu1.west.example"


class RenamingRig(Rig):
    spelling = "gpu1"

    def reports(self):
        return [
            replace(each, declaration=replace(each.declaration, device=self.spelling))
            if each.declaration.device == "gpu1"
            else each
            for each in super().reports()
        ]


def faulty_rig(spelling, **options):
    rig = RenamingRig(**options)
    rig.spelling = spelling
    rig.run(600).ber("gpu1 mlx5_0", 2e-4)
    return rig.run(60)


def baseline(rig):
    fabric = rig.engine.diagnoser.stage.fabric
    return fabric.signals[SIGNAL["baseline_ber"], fabric.row("gpu1", "mlx5_0")]


@pytest.mark.slow
@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(("before", "after"), [("gpu1", EAST), (EAST, "gpu1"), ("gpu1", "GPU1"), (EAST, EAST + ".")])
def test_a_renamed_host_keeps_its_alert_and_its_baseline(before, after, restarts):
    rig = faulty_rig(before, neighbors=True)
    alert, rig.spelling = rig.only, after
    if restarts:
        devices, rig.engine = rig.engine.ports.devices, Engine(topology=rig.topology)
        for checkpoint in devices.checkpoints(list(devices.reporters)):
            rig.engine.restore(checkpoint)
        rig.engine.diagnoser.alerts.restore([alert])
    assert rig.run(200).seen == [f"bad_link {before} mlx5_0"]
    assert (rig.only.id, rig.only.state, rig.only.stale) == (alert.id, "firing", False)
    assert baseline(rig) == pytest.approx(1e-9, rel=0.5)


def test_a_namesake_in_another_domain_is_another_device():
    rig = faulty_rig("gpu1")
    rig.spelling = EAST
    rig.run(30).spelling = WEST
    assert {"device_silent gpu1", f"bad_link {WEST} mlx5_0"} <= set(rig.run(100).seen)


def test_two_shards_that_spell_a_host_differently_report_one_device():
    rig, diagnoser, alerts = RenamingRig(), Diagnoser(), {}
    rig.ber("gpu1 mlx5_0", 2e-4)
    for source, rig.spelling in (("a", "gpu1"), ("b", EAST), ("a", "gpu1")):
        shard = Engine(source=source).ports
        for _ in range(15):
            for update in shard.step(rig.reports(), rig.now):
                diagnoser.take(update, rig.now)
            alerts |= {alert.id: alert for alert in diagnoser.step(rig.now)}
    assert [(each.kind, each.device, each.state) for each in alerts.values()] == [("bad_link", "gpu1", "firing")]


def test_an_update_holds_a_device_once_though_its_shard_tells_two_spellings_apart():
    shard, diagnoser = Engine(source="a").ports, Diagnoser()
    list(shard.step([plain_report(plain_device(name), 10.0) for name in (EAST, WEST)], 10.0))
    [update] = shard.step([plain_report(plain_device(name), 20.0) for name in (EAST, "gpu1")], 20.0)
    assert [each.device for each in update.declarations] == [EAST, "gpu1"]
    assert [each.device for each in diagnoser.pass_on(update).declarations] == [EAST]


def test_retiring_a_host_resolves_the_alert_that_has_its_old_spelling():
    rig = faulty_rig("gpu1", plan=False)
    rig.engine, rig.spelling = Engine(), EAST
    rig.engine.diagnoser.alerts.restore([rig.only])
    assert rig.run(60).seen == ["bad_link gpu1 mlx5_0"]
    assert rig.engine.diagnoser.retire(EAST, rig.now) == EAST
    assert rig.engine.diagnoser.alerts.firing == []


def test_the_port_stage_finds_a_planned_cable_through_aliases():
    stage = Engine(topology=with_links(Rig().topology, speed_gbps=200)).ports
    ports = (Port("eth0", aliases=("mlx5_0",)), Port("eth9"))
    reporter = stage.devices.declare(Declaration("node-17", ports, (), aliases=("gpu1",)))
    np.testing.assert_equal(stage.state.column(PLANNED_GBPS)[reporter.rows], [200, np.nan])
