"""One scrape."""

from collections.abc import Iterator

from prometheus_client import disable_created_metrics, generate_latest

from collector.api.metrics.fabric import FabricSnapshot
from collector.api.metrics.ports import PortSnapshot
from collector.api.metrics.service import service_registry
from collector.api.metrics.settings import SettingsSnapshot
from collector.engine.alerts.health import FabricHealth
from collector.service.running import Service

_CHUNK_CHARACTERS = 1 << 20
_Snapshot = FabricSnapshot | SettingsSnapshot | PortSnapshot


class Exposition:
    def __init__(self, service: Service) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._service, self._registry = service, service_registry(service)

    async def render(self) -> Iterator[str]:
        return self._chunks(
            generate_latest(self._registry).decode(), await self._service.runtime.worker.call(self._snapshots)
        )

    def _snapshots(self) -> list[_Snapshot]:
        runtime, fabric_side, port_side = self._service.runtime, self._service.fabric_side, self._service.port_side
        snapshots, fabric, health, now = list[_Snapshot](), None, None, runtime.clock()
        # A standby's view would double every series of the active diagnoser.
        if fabric_side and fabric_side.ledger.writable:
            diagnoser = fabric_side.diagnoser
            scene, alerts = diagnoser.stage.scene(now), diagnoser.alerts.firing
            fabric, health = scene.fabric, FabricHealth(scene, alerts)
            snapshots.append(FabricSnapshot(scene, alerts, health, diagnoser.coverage(scene)))
            snapshots.append(SettingsSnapshot(scene, diagnoser))
        if port_side:
            snapshots.append(PortSnapshot(port_side, fabric, health, runtime.config.metrics.ports, now))
        return snapshots

    @staticmethod
    def _chunks(text: str, snapshots: list[_Snapshot]) -> Iterator[str]:
        """Each chunk costs a hand-over between threads, so small pieces are joined."""
        for snapshot in snapshots:
            for piece in snapshot.render():
                text += piece
                if len(text) >= _CHUNK_CHARACTERS:
                    yield text
                    text = ""
        yield text
