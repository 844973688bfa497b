"""The sources that the daemon goes to itself, gNMI targets and polled servers, and what a change of them leaves."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from collector.engine.ports.devices import DeviceTable
from collector.model.samples import Report
from collector.model.tasks import TaskSet
from collector.service.pollers import Configured, configured_pollers
from collector.service.runtime import Runtime
from collector.sources.common.polling import PolledSource
from collector.sources.gnmi.subscriber import Subscriptions
from collector.sources.gnmi.targets import ReadyTarget
from collector.topology.identity import full_name
from collector.topology.names import NameIndex

_OWN = ""  # the source of what a device's own agent or gNMI service gives
_TARGET = "gnmi "  # and its name: the key of a target


class _Running(NamedTuple):
    configured: Configured
    source: PolledSource


class FetchedSources:
    """A device whose only source was taken out of the config is not to be missed: `take_orphans` names it.

    A shard of a failover group reads only the sources that it is given, by their keys.
    """

    def __init__(self, runtime: Runtime, devices: DeviceTable, submit: Callable[[Report], Awaitable[None]]) -> None:
        self._runtime, self._devices, self._submit = runtime, devices, submit
        cluster = runtime.config.cluster
        self._given: frozenset[str] | None = frozenset() if cluster and cluster.failover_group else None
        self._changing = asyncio.Lock()
        self.gnmi = Subscriptions(runtime.config.gnmi, submit, runtime.clock, lambda name: self.reads(_TARGET + name))
        self._polled = {each.name: self._source_of(each) for each in configured_pollers(runtime.config)}
        self._polling = TaskSet(self.polled)
        self._removed_targets: list[str] = []
        self._removed_sources: set[str] = set()
        self._edited: dict[str, list[str]] = {}  # by source, the devices that it gave until it was edited

    @property
    def polled(self) -> list[PolledSource]:
        """Those that this daemon reads."""
        return [each.source for each in self._polled.values() if self.reads(each.configured.key)]

    @property
    def configured(self) -> list[Configured]:
        return [each.configured for each in self._polled.values()]

    @property
    def names(self) -> dict[str, str]:
        """Of every target and polled source, by its key."""
        targets = {_TARGET + each.name: each.name for each in self.gnmi.status()}
        return targets | {each.key: each.name for each in self.configured}

    def reads(self, key: str) -> bool:
        return self._given is None or key in self._given

    async def reassign(self, read: Iterable[str], leave: Iterable[str] = ()) -> None:
        async with self._changing:
            if self._given is None:
                return
            self._given = self._given.union(read).difference(leave).intersection(self.names)
            await self.gnmi.review()
            await self._polling.replace(self.polled)
            for name, each in self._polled.items():
                if not self.reads(each.configured.key):
                    self._runtime.health.report(name, None)

    def start(self) -> None:
        self._runtime.background(self.gnmi.run(), "gnmi")
        self._runtime.background(self._polling.run(), "polling")

    async def set_targets(self, targets: Sequence[ReadyTarget]) -> None:
        async with self._changing:
            self._removed_targets += await self.gnmi.replace(targets)

    async def set_pollers(self, pollers: Sequence[Configured]) -> None:
        async with self._changing:
            await self._replace_pollers(pollers)

    async def _replace_pollers(self, pollers: Sequence[Configured]) -> None:
        wanted = {each.name: each for each in pollers}
        kept = {
            name: old for name, old in self._polled.items() if name in wanted and wanted[name].is_like(old.configured)
        }
        await self._polling.replace(each.source for each in kept.values() if self.reads(each.configured.key))
        for name in self._polled.keys() - kept.keys():
            given = self._edited.pop(name, []) + self._polled[name].source.given_lately()
            if name in wanted:
                self._edited[name] = given
            else:
                self._removed_sources.add(name)
                del self._runtime.health.problems[name]
        self._polled = {name: kept.get(name) or self._source_of(each) for name, each in wanted.items()}
        await self._polling.replace(self.polled)

    async def take_orphans(self) -> list[str]:
        # Only a reply shows which devices an edited source has dropped. If none comes, they are rightly missed.
        answered = [name for name in self._edited if self._polled[name].source.devices]
        if not (answered or self._removed_sources or self._removed_targets):
            return []
        dropped = {name: _less(self._edited.pop(name), self._polled[name].source.given_lately()) for name in answered}
        dropped[_OWN] = _less(self._removed_targets, (each.name for each in self.gnmi.status()))
        removed = self._removed_sources - self._polled.keys()
        self._removed_sources, self._removed_targets = set(), []

        def has_lost(device: str, source: str) -> bool:
            return source in removed or (source in dropped and bool(dropped[source].candidates(device)))

        def find() -> list[str]:
            self._runtime.worker.round()  # or their last reports would bring them back
            declarations, merger = [each.declaration for each in self._devices.reporters.values()], self._devices.merger
            return [each.device for each in declarations if merger.drop(each, partial(has_lost, full_name(each)))]

        return await self._runtime.worker.call(find)

    def _source_of(self, configured: Configured) -> _Running:
        health, clock = self._runtime.health, self._runtime.clock
        source = PolledSource(configured.name, configured.poller, self._submit, health, clock)
        if not self.reads(configured.key):
            health.problems[source.name] = None
        return _Running(configured, source)


def _less(names: Iterable[str], others: Iterable[str]) -> NameIndex[str]:
    kept, left = NameIndex[str](), NameIndex[str]()
    for name in others:
        kept.add(name, name)
    for name in names:
        if not kept.candidates(name):
            left.add(name, name)
    return left
