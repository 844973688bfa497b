"""One collector: the port side hands its updates straight to the fabric side."""

from collector.engine import Engine
from collector.model.baselines import PortPast
from collector.model.samples import Report
from collector.service.baseline_recall import BaselineRecall
from collector.service.fabric_side import FabricSide
from collector.service.port_side import PortSide
from collector.service.running import Service
from collector.service.runtime import Runtime


class SingleCollector:
    def __init__(self, runtime: Runtime) -> None:
        engine = Engine(runtime.config.detectors, drain=runtime.config.drain)
        self._fabric_side = FabricSide(runtime, engine.diagnoser)
        self._port_side = PortSide(runtime, engine.ports, self._fabric_side)
        self._worker = runtime.worker
        self.recall = BaselineRecall(runtime, self._fabric_side, self._tell_pasts)
        self.service = Service(runtime, self._port_side, self._fabric_side, self._retire)

    def step(self, items: list[Report], now: float) -> None:
        self._port_side.step(items, now)

    async def start(self) -> None:
        self._fabric_side.start()
        await self.recall.start()
        await self._port_side.start()

    async def _tell_pasts(self, source: str, pasts: list[PortPast]) -> bool:
        await self._worker.call(lambda: self._port_side.stage.recall(pasts))
        return True

    async def _retire(self, device: str) -> bool:
        # The diagnosis does not know one that has only declared itself, or whose retirement a full disk cut short.
        name = await self._fabric_side.retire(device) or self._port_side.known_as(device)
        if name:
            await self._port_side.forget([name])
        return name is not None
