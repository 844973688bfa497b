import pytest

from collector.engine import Engine
from sim_agents.simulation import Simulation
from tests.sources.prometheus.servers import T0, Backfill, alerts, prometheus

# Our names as node_exporter has a host's, and as Cumulus exports a switch's: the metric, and what it multiplies by.
HOST = {
    "oper_up": ("node_network_up", 1),
    "speed_gbps": ("node_network_speed_bytes", 1e9 / 8),
    "rx_bytes": ("node_ethtool_received_bytes_phy", 1),
    "tx_bytes": ("node_ethtool_transmitted_bytes_phy", 1),
    "pfc_rx_frames_p3": ("node_ethtool_received_prio3_pause", 1),
    "pfc_tx_frames_p3": ("node_ethtool_transmitted_prio3_pause", 1),
    "pfc_rx_pause_us_p3": ("node_ethtool_received_prio3_pause_duration", 1),
    "pfc_tx_pause_us_p3": ("node_ethtool_transmitted_prio3_pause_duration", 1),
}
SWITCH = {
    "oper_up": ("nvswitch_interface_oper_state", 1),
    "speed_gbps": ("nvswitch_interface_oper_aggregate_speed", 1e9),
    "rx_bytes": ("nvswitch_interface_if_in_octets", 1),
    "tx_bytes": ("nvswitch_interface_if_out_octets", 1),
    "pfc_rx_frames_p3": ("nvswitch_interface_sp_rx_pause", 1),
    "pfc_tx_frames_p3": ("nvswitch_interface_sp_tx_pause", 1),
    "pfc_rx_pause_us_p3": ("nvswitch_interface_sp_rx_pause_duration", 1),
    "pfc_tx_pause_us_p3": ("nvswitch_interface_sp_tx_pause_duration", 1),
}


def expose(data, report):
    device, is_host = report.declaration.device, report.declaration.role == "host"
    for row, port in enumerate(report.declaration.ports):
        if port.domain == "scale_up":
            continue
        labels = {"instance": f"{device}:9100", "device" if is_host else "interface": port.name}
        values = report.port_values(row)
        for name, (metric, factor) in (HOST if is_host else SWITCH).items():
            if name in values:
                data.add(
                    metric, labels | ({"sp": 3} if "_sp_" in metric else {}), [(report.time, values[name] * factor)]
                )


def facts(found):
    return [
        (each.kind, each.device, each.port, each.cause, each.severity, each.detected_at, set(each.affected))
        for each in found
    ]


@pytest.mark.needs("prometheus", "promtool")
def test_a_storm_under_exporters_names_gives_the_alert_of_the_native_stream(tmp_path):
    simulation, data = Simulation("rail-128", seed=1, start=T0, nuisances=False), Backfill()
    simulation.inject("stuck_nic", after_s=50, severity=0.9)
    engine, native = Engine(topology=simulation.topology), {}
    for _ in range(12):
        reports = simulation.step()
        native |= {alert.id: alert for alert in engine.step(reports, simulation.now)}
        for report in reports:
            expose(data, report)
    native |= {alert.id: alert for alert in engine.finish()}
    data.store(tmp_path)

    with prometheus(tmp_path) as url:
        found = alerts(url, simulation.topology, until=simulation.now + 1)
    assert [alert.kind for alert in native.values()] == ["pause_storm"]
    assert facts(found) == facts(native.values())
