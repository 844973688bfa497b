import pytest
import yaml

from collector.engine import Engine
from collector.wire.codec import Decoder, encode_declaration, encode_report
from sim_agents.gnmi_target import SwitchTargets
from sim_agents.simulation import Simulation
from tests.sources.gnmi.targets import subscribed, until

pytestmark = [pytest.mark.slow, pytest.mark.anyio]


def natively(report):
    return Decoder(encode_declaration(report.declaration, "agent")).decode(encode_report(report, 1))


def alerts_of(topology, rounds):
    engine = Engine(topology=topology)
    latest = {alert.id: alert for now, reports in rounds for alert in engine.step(reports, now)}
    return sorted(
        (each.kind, each.device, each.port or "", each.cause, each.severity, each.state, round(each.detected_at))
        for each in latest.values()
    )


async def test_a_scenario_raises_the_same_alerts_over_gnmi_as_over_the_native_stream():
    simulation = Simulation("rail-128", seed=1, nuisances=False)
    for fault, after_s in (("damaged_fiber", 100), ("link_flapping", 60), ("stuck_nic", 160)):
        simulation.inject(fault, after_s=after_s, severity=0.9)
    rounds = [(simulation.now + simulation.interval_s, simulation.step()) for _ in range(24)]
    switches = {report.declaration.device for report in rounds[0][1] if report.declaration.role != "host"}

    targets, over_gnmi = SwitchTargets("127.0.0.1:0", switches), []
    await targets.start()
    try:
        now = rounds[0][0]
        for report in rounds[0][1]:
            targets.publish(report)
        config = yaml.safe_load(targets.config_snippet())["gnmi"]["targets"]
        async with subscribed(*config, clock=lambda: now) as (_, received):
            for now, reports in rounds:
                for report in reports if over_gnmi else ():
                    targets.publish(report)
                await until(lambda: len(received) == len(switches))
                hosts = [natively(report) for report in reports if report.declaration.device not in switches]
                over_gnmi.append((now, hosts + received))
                received.clear()
    finally:
        await targets.stop()

    expected = alerts_of(simulation.topology, [(now, list(map(natively, reports))) for now, reports in rounds])
    assert {kind for kind, *_ in expected} >= {"bad_link", "link_flapping", "pause_storm"}
    assert alerts_of(simulation.topology, over_gnmi) == expected
