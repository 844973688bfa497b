"""The daemon's fabric side: the diagnosis's alerts go to the ledger, and operators' requests come back to it."""

import asyncio
import sqlite3
import uuid
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from collector.alerting.ledger import Append, Ledger, NotSaved
from collector.alerting.notify.dispatch import Dispatcher, receiver_keys
from collector.alerting.silences import Silence
from collector.answers.pieces import batches
from collector.answers.view import DEVICES_AT_A_TIME, FabricView
from collector.engine.diagnoser import Diagnoser
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert
from collector.model.jobs import Job
from collector.model.repairs import Repair
from collector.model.samples import Declaration
from collector.model.updates import Update
from collector.service.alert_costs import ESTIMATE_EVERY_S, AlertCosts
from collector.service.history_keeper import HistoryKeeper
from collector.service.jobs import Jobs
from collector.service.redating import redated_memory
from collector.service.repairs.loop import Repairs
from collector.service.runtime import TIDY_EVERY_S, Runtime
from collector.store.data_directory import HISTORY
from collector.store.events import Event, alert_event
from collector.store.records import RecordStore
from collector.store.setups import SetupNotes, facts_of
from collector.topology.graph import Topology

_Result = TypeVar("_Result")
_NOTE_SETUPS_EVERY_S = 10.0
_PROGRESS_KEY = "diagnosis"
_DRAINED_KEY = "drained_hosts"


class _StoredDiagnosis(NamedTuple):
    alerts: list[Alert]
    memories: dict[str, dict[str, Any] | None]
    progress: dict[str, Any] | None
    repairs: list[Repair]
    drained: dict[str, Any] | None


class FabricSide:
    def __init__(self, runtime: Runtime, diagnoser: Diagnoser, journal: Append | None = None) -> None:
        self.diagnoser, self.stage, self.clock = diagnoser, diagnoser.stage, runtime.clock
        self._runtime, self._worker, self._loop = runtime, runtime.worker, asyncio.get_running_loop()
        self.stage.give_way = self._worker.give_way
        diagnoser.drain_cap.soak_s = runtime.config.repairs.soak_s
        store = runtime.on_stop.enter_context(closing(RecordStore(runtime.config.data_dir)))
        with store.refusing_damage():
            # A cluster's journal gives a new store its alerts.
            if store.is_new and not journal and any(runtime.config.data_dir.glob(f"{HISTORY}/*")):
                store.note_alerts_lost(runtime.clock())
            self.ledger = Ledger(store, runtime.health, runtime.clock, receiver_keys(runtime.config.notify), journal)
        self.jobs = Jobs(runtime, self.ledger, diagnoser)
        self._history_keeper = HistoryKeeper(runtime, diagnoser)
        self.history = self._history_keeper.history
        self.view = FabricView(diagnoser, self._look_and_wait, self.ledger, self.history, self.clock)
        self.repairs, self.costs = Repairs(runtime, self.view), AlertCosts(self.view)
        self._setups, self._noting_setups = SetupNotes(store), asyncio.Lock()

    def set_topology(self, topology: Topology) -> None:
        self.diagnoser.set_topology(topology)

    def restore(self) -> None:
        with self.ledger.store.refusing_damage():
            stored = self._read_stored()
            memories = {key: redated_memory(each, self.clock) for key, each in stored.memories.items()}
            self._carry_on(stored._replace(memories=memories), self.ledger.live.jobs.values())

    def start(self) -> None:
        runtime, config = self._runtime, self._runtime.config
        runtime.background(self.ledger.run(), "store")
        self.notifier = Dispatcher(
            config.notify, self.ledger, runtime.health, self.clock, runtime.url, runtime.runbook_url
        )
        runtime.background(self.notifier.run(), "notifications")
        runtime.every(TIDY_EVERY_S, self.expire)
        runtime.every(_NOTE_SETUPS_EVERY_S, self._note_setups)
        runtime.every(ESTIMATE_EVERY_S, self.costs.estimate)
        self._history_keeper.start()
        self.jobs.start()
        self.repairs.start()

    def expect(self, declaration: Declaration, last_sample_at: float) -> None:
        self.diagnoser.expect(declaration, last_sample_at, source="")
        self.repairs.expect(declaration, last_sample_at)

    def take(self, updates: Iterable[Update], now: float) -> None:
        """One round, in the engine's thread."""
        for update in updates:
            self.diagnoser.take(update, now)
        self._publish(self.diagnoser.step(now))
        self.repairs.watch(now)

    def is_behind(self) -> bool:
        return self.stage.timeline.catching_up

    async def make_durable(self) -> None:
        await self._worker.call(self._publish_progress)
        await self._history_keeper.save()
        await self.repairs.note_modules()
        await self._note_setups()
        await self.ledger.commit()

    async def expire(self) -> None:
        ended_before = self.clock.ago(self._runtime.config.retention_s)
        with suppress(sqlite3.Error):  # the store's health says why
            await asyncio.to_thread(self.ledger.store.expire, ended_before)

    async def resume(self) -> None:
        """Carry on from the stored state, on taking over from another diagnoser."""
        stored, jobs = await asyncio.to_thread(self._read_stored), list(self.ledger.live.jobs.values())

        def restore() -> None:
            self._carry_on(stored, jobs)
            # In this order with the engine's own output, so that nothing from before the restore is recorded.
            self._loop.call_soon_threadsafe(setattr, self.ledger, "writable", True)

        await self._worker.call(restore)

    async def look(self, read: Callable[[Scene], _Result]) -> _Result:
        """Read the fabric in the engine's thread. Return copies, and be quick: the engine waits."""
        return await self._worker.call(lambda: read(self.stage.scene(self.clock())))

    async def acknowledge(self, alert_id: str, by: str, note: str) -> bool:
        """False if no such alert is firing."""
        return await self._change(lambda: self.diagnoser.alerts.acknowledge(alert_id, self.clock(), by, note))

    async def save_changes(self) -> None:
        """Returns once all that has changed in the diagnosis is on record."""
        await self._worker.call(lambda: self._publish(self.diagnoser.take_changes()))
        await self.ledger.commit()

    async def retire(self, device: str) -> str | None:
        """Returns the name under which the device was known, or None if it was not."""
        name = await self._change(lambda: self.diagnoser.retire(device, self.clock()))
        if name and self.ledger.journal:
            now = self.clock()
            await self.ledger.commit([Event("retired", name, {"at": now}, now), Event("shard", name, None)])
        return name

    async def forget_departed(self, silent_since: float, also: list[str]) -> list[str]:
        return await self._change(lambda: self.diagnoser.forget_departed(silent_since, also, self.clock()))

    async def dismiss(self, devices: list[str]) -> None:
        """Retire by exact name: a newcomer's must not be taken for the short or long form of another's."""

        def retire_all() -> None:
            for name in devices:
                if (node := self.stage.fabric.node(name)) and node.name == name:
                    self.diagnoser.retire(name, self.clock())

        await self._change(retire_all)

    async def add_silence(self, silence_id: str | None = None, **fields: Any) -> Silence:
        """It replaces any that has this id."""
        silence = Silence(id=silence_id or uuid.uuid4().hex[:16], saved_at=self.clock(), **fields)
        await self.ledger.commit([Event("silence", silence.id, asdict(silence), silence.ends_at)])
        return silence

    async def end_silence(self, silence: Silence) -> None:
        ended = replace(silence, ends_at=min(silence.ends_at, self.clock()), saved_at=self.clock())
        await self.ledger.commit([Event("silence", ended.id, asdict(ended), ended.ends_at)])

    def _look_and_wait(self, read: Callable[[Scene], _Result]) -> _Result:
        return asyncio.run_coroutine_threadsafe(self.look(read), self._loop).result()

    async def _note_setups(self) -> None:
        async with self._noting_setups:
            if not self.ledger.writable:
                self._setups = SetupNotes(self.ledger.store)  # another diagnoser keeps the records meanwhile
                return
            changed, departed = await self.look(self._setups.changes)
            await self._commit_or_hold(departed)
            for some in batches(changed, DEVICES_AT_A_TIME):
                events = self._setups.events(await self.look(partial(facts_of, devices=some)), self.clock())
                await self._commit_or_hold(await asyncio.to_thread(list, events))

    async def _commit_or_hold(self, events: list[Event]) -> None:
        if events:
            with suppress(NotSaved):  # the ledger tries a full disk again
                await self.ledger.commit(events)

    async def _change(self, change: Callable[[], _Result]) -> _Result:
        self.ledger.refuse_on_standby()
        result = await self._worker.call(change)
        await self.save_changes()
        return result

    def _read_stored(self) -> _StoredDiagnosis:
        ledger, progress = self.ledger, self.ledger.records("progress").get(_PROGRESS_KEY)
        drained = ledger.records("drained").get(_DRAINED_KEY)
        return _StoredDiagnosis(ledger.recent_alerts(), ledger.records("memory"), progress, self.repairs.of(), drained)

    def _carry_on(self, stored: _StoredDiagnosis, jobs: Iterable[Job]) -> None:
        self.diagnoser.restore(stored.alerts, stored.memories, stored.progress, self.clock())
        self.diagnoser.restore_drained(stored.drained, stored.alerts, self.clock())
        self.diagnoser.set_jobs(jobs)
        self.repairs.hand_over(stored.repairs)
        self.ledger.live.silences.follow(self.stage.fabric)

    def _progress(self) -> Event:
        return Event("progress", _PROGRESS_KEY, self.stage.progress.to_json())

    def _publish_progress(self) -> None:
        """In the engine's thread, so that it follows the alerts that it vouches for."""
        self._loop.call_soon_threadsafe(self.ledger.offer, [self._progress()])

    def _publish(self, changes: list[Alert]) -> None:
        """In the engine's thread."""
        self.ledger.live.silences.follow(self.stage.fabric)
        drained = self.diagnoser.drain_cap.take_record()
        events = [Event("drained", _DRAINED_KEY, drained)] if drained else []
        events += [alert_event(alert.to_json(with_series=True)) for alert in changes]
        events += [Event("memory", alert.id, self.diagnoser.alerts.memory(alert.id)) for alert in changes]
        if changes:
            events.append(self._progress())
        if events:
            self._loop.call_soon_threadsafe(self.ledger.offer, events)
