"""Sweeps a subnet once an interval, and streams each of its devices to a collector."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable

from collector.model.errors import InputError
from collector.model.facts import DeviceFacts
from collector.model.samples import Report
from collector.model.tasks import alongside
from collector.model.wording import some_of
from collector.sources.infiniband.diags import Diags, Sweep
from collector.sources.infiniband.inventory import SubnetInventory
from collector.wire.client import StreamingClient

log = logging.getLogger(__name__)


class Sweeper:
    def __init__(self, diags: Diags, inventory: SubnetInventory, clock: Callable[[], float] = time.time) -> None:
        self.inventory = inventory
        self.problems: list[str] = []  # of the last sweep
        self._diags, self._clock = diags, clock
        self._facts: dict[str, DeviceFacts] = {}  # by device; one object is sent once

    async def sweep(self) -> list[Report]:
        """A sweep that fails reports nothing, so that its devices turn silent."""
        try:
            sweep = await self._diags.sweep()
        except (InputError, OSError) as error:
            self.problems = [str(error)]
            return []
        reports = await asyncio.to_thread(self.inventory.reports_of, sweep.subnet, sweep.values, self._clock())
        self.problems = [*self._name_unanswered(sweep), *sweep.problems]
        self._state_settings(sweep, reports)
        return reports

    def _name_unanswered(self, sweep: Sweep) -> list[str]:
        ports = filter(None, map(self.inventory.port_of, sweep.unanswered))
        names = {
            port.neighbor.device if port.neighbor else f"the node at {device} {port.name}" for device, port in ports
        }
        return [f"no answer from {some_of(sorted(names), 8)}; the rest of the subnet is reported"] * bool(names)

    def _state_settings(self, sweep: Sweep, reports: list[Report]) -> None:
        stated: dict[str, DeviceFacts] = {}
        for end, settings in sweep.settings.items():
            if settings and (found := self.inventory.port_of(end)):
                device, port = found
                facts = DeviceFacts({(port.name, name): str(text) for name, text in settings.items()})
                stated[device] = self._facts[device] if facts == self._facts.get(device) else facts
        self._facts = stated
        for report in reports:
            report.facts = stated.get(report.declaration.device)


async def run_sweeps(sweeper: Sweeper, new_client: Callable[[], StreamingClient]) -> None:
    streams: dict[str, tuple[StreamingClient, asyncio.Task[None]]] = {}
    interval_s, told = sweeper.inventory.interval_s, set[str]()
    async with alongside() as start:
        while True:
            began = time.monotonic()
            for report in await sweeper.sweep():
                if (device := report.declaration.device) not in streams:
                    client = new_client()
                    streams[device] = client, start(client.run())
                streams[device][0].submit(report)
            for device in streams.keys() - {each.device for each in sweeper.inventory.declarations}:
                streams.pop(device)[1].cancel()
            problems = [*sweeper.problems, *_stream_problems([client for client, _ in streams.values()])]
            if (left_s := began + interval_s - time.monotonic()) < 0:
                problems.append(f"a sweep takes longer than the interval of {interval_s:g} s; raise --interval")
            for problem in dict.fromkeys(each for each in problems if each not in told):
                log.warning("%s", problem)
            told = set(problems)
            await asyncio.sleep(max(left_s, interval_s / 10))


def _stream_problems(clients: list[StreamingClient]) -> list[str]:
    """One line for all devices. A client keeps its last error after it has recovered, so it must be behind too."""
    errors = Counter(each.last_error for each in clients if each.last_error and each.sequence - each.acknowledged > 1)
    return [f"{errors.total():,} of {len(clients):,} devices cannot be streamed: {min(errors)}"] if errors else []
