"""A simulation in real time, with one agent and one gRPC stream per device."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

import grpc

from collector.model.facts import DeviceFacts
from collector.model.samples import Report
from collector.wire.client import StreamingClient
from sim_agents.simulation import Simulation

_LAST_SEND_S = 1.0


class LiveFabric:
    """Steps `simulation` whenever the clock has passed the end of its next interval.

    One that starts in the past catches up at once, which gives a collector history to learn from.
    Inject, clear and list faults through `simulation`, from the event loop that runs this.
    """

    def __init__(
        self,
        simulation: Simulation,
        collectors: Sequence[str],
        credentials: grpc.ChannelCredentials | None = None,
        *,
        streamed: Collection[str] | None = None,
        on_report: Callable[[Report], None] | None = None,
        clock: Callable[[], float] = time.time,
        sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
    ) -> None:
        """Only the `streamed` devices have an agent; by default all do. `on_report` sees every device's reports."""
        self.simulation = simulation
        self._on_report, self._clock, self._sleep = on_report, clock, sleep
        self._facts: dict[str, tuple[DeviceFacts, DeviceFacts]] = {}  # as simulated, and as sent
        self.clients = {
            device: StreamingClient(collectors, credentials, partial(self._device_time, device))
            for device in (simulation.topology.devices if streamed is None else streamed)
        }

    async def run(self, duration_s: float | None = None) -> None:
        """Until cancelled, or until the simulation is `duration_s` old."""
        simulation = self.simulation
        streams = [asyncio.create_task(client.run()) for client in self.clients.values()]
        try:
            while duration_s is None or simulation.now - simulation.start < duration_s:
                await self._sleep(max(0.0, simulation.now + simulation.interval_s - self._clock()))
                self.step()
            await self._sleep(_LAST_SEND_S)
        finally:
            for stream in streams:
                stream.cancel()
            await asyncio.gather(*streams, return_exceptions=True)

    def step(self) -> None:
        for report in self.simulation.step():
            if client := self.clients.get(report.declaration.device):
                client.submit(self._by_its_own_clock(report))
            if self._on_report:
                self._on_report(report)

    def _by_its_own_clock(self, report: Report) -> Report:
        """An agent does not know its offset, so the collector must add it to the times of its log."""
        if not (report.facts and report.facts.events):
            return report
        device = report.declaration.device
        if device not in self._facts or self._facts[device][0] is not report.facts:
            self._facts[device] = report.facts, report.facts.shifted(-report.clock_offset)
        return replace(report, facts=self._facts[device][1])

    def _device_time(self, device: str) -> float:
        return self._clock() + self.simulation.clock_skew_s[device]
