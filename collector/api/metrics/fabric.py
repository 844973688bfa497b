"""Families that come from the diagnosis: devices, alerts and the spread of pauses."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from collector.api.metrics.ports import HEALTH_HELP, device_labels
from collector.api.metrics.text import family, labels
from collector.engine.alerts.health import FabricHealth
from collector.engine.analysis.pause_graph import PauseGraph
from collector.engine.detectors.coverage import Coverage
from collector.engine.detectors.registry import KINDS
from collector.engine.fabric.graph import ROLES
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert

MOST_ALERTS = 1000
MOST_PAUSE_EDGES = 150
LEVELS = {"warning": 1, "critical": 2}


@lru_cache(maxsize=65_536)
def _device_info(device: str, fabric: str, role: int, rack: str) -> str:
    return labels(device=device, fabric=fabric, role=ROLES[role] or "", rack=rack)


class FabricSnapshot:
    """Built in the engine's thread, out of copies; rendered in another."""

    def __init__(self, scene: Scene, alerts: list[Alert], health: FabricHealth, coverage: Coverage) -> None:
        fabric, self._alerts = scene.fabric, alerts
        nodes = [node for node in fabric.nodes.values() if node.declaration or node.planned]
        indexes = np.array([node.index for node in nodes], np.intp)
        self._names = [node.name for node in nodes]
        self._infos = [
            _device_info(node.name, node.declaration.fabric if node.declaration else "", role, node.rack or "")
            for node, role in zip(nodes, fabric.role[indexes].tolist(), strict=True)
        ]
        self._health = health.devices[indexes].astype(float)
        self._blind = {kind: coverage.blind_devices(kind) for kind in coverage.kinds}
        self._up = scene.reporting[indexes].astype(float)
        self._edges = scene.view(PauseGraph).between_devices(MOST_PAUSE_EDGES)
        self._shards = {name: scene.now - heard_at for name, heard_at in scene.timeline.shards_heard_at.items()}

    def render(self) -> Iterator[str]:
        devices = [device_labels(name) for name in self._names]
        yield from family(
            "device_up", "1 if the device reports; 0 if it is known or planned, and does not.", devices, self._up
        )
        yield from family("device_health", HEALTH_HELP, devices, self._health)
        yield from family("device_info", "The fabric, role and rack of a device.", self._infos, np.ones(len(devices)))

        counts: Counter[tuple[str, str]] = Counter((alert.kind, alert.severity) for alert in self._alerts)
        pairs = [(kind, severity) for kind in KINDS for severity in LEVELS]
        names = [labels(kind=kind, severity=severity) for kind, severity in pairs]
        yield from family("alerts", "Alerts that are firing.", names, np.array([counts[pair] for pair in pairs], float))
        listed = sorted(self._alerts, key=lambda alert: (-LEVELS[alert.severity], alert.detected_at))[:MOST_ALERTS]
        fields = ("id", "kind", "severity", "device", "port", "peer_device", "peer_port", "cause", "fabric", "rack")
        names = [labels(**{field: getattr(alert, field) or "" for field in fields}) for alert in listed]
        starts = np.array([alert.started_at for alert in listed])
        yield from family("alert_start_timestamp_seconds", "The estimated onset of each firing alert.", names, starts)

        over_cap = sorted({host for alert in self._alerts for host in (alert.drain or {}).get("over_cap", ())})
        text = "1 for each host that is unfit for jobs, and stays in service because the drain cap is reached."
        yield from family("host_over_drain_cap", text, list(map(device_labels, over_cap)), np.ones(len(over_cap)))

        names, blind = [labels(detector=kind) for kind in self._blind], np.array(list(self._blind.values()), float)
        text = "Reporting devices on which the detector can see no fault; /api/v1/coverage says why."
        yield from family("detector_blind_devices", text, names, blind)

        names = [labels(source=source, target=target) for source, target, _ in self._edges]
        text = "Share of time for which source pauses target, on their worst link; the worst pairs only."
        yield from family("pause_edge_ratio", text, names, np.array([share for _, _, share in self._edges]))
        names, ages = [labels(shard=name) for name in self._shards], np.array(list(self._shards.values()))
        yield from family("shard_silence_seconds", "Time since the shard last published.", names, ages)
