"""The daemon's side of the diagnosis: its alerts go to the ledger, and operators' requests come back to it."""

import asyncio
import uuid
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from typing import Any, TypeVar

from collector.alerting.ledger import Ledger, NotSaved
from collector.alerting.silences import Silence
from collector.engine.diagnoser import Diagnoser
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert
from collector.model.jobs import Job
from collector.service.worker import Worker
from collector.store.events import Event, alert_event

_Result = TypeVar("_Result")


class FabricSide:
    def __init__(self, diagnoser: Diagnoser, ledger: Ledger, worker: Worker[Any], clock: Callable[[], float]) -> None:
        self.diagnoser, self.ledger, self.clock = diagnoser, ledger, clock
        self._worker, self._loop = worker, asyncio.get_running_loop()

    async def resume(self) -> None:
        """Carry on from the stored state, at start-up or on taking over from another diagnoser."""
        alerts, jobs = await asyncio.to_thread(self.ledger.recent_alerts), list(self.ledger.live.jobs.values())

        def restore() -> None:
            self.restore(alerts, jobs)
            # In this order with the engine's own output, so that nothing from before the restore is recorded.
            self._loop.call_soon_threadsafe(setattr, self.ledger, "writable", True)

        await self._worker.call(restore)

    def restore(self, alerts: list[Alert], jobs: Iterable[Job]) -> None:
        self.diagnoser.alerts.restore(alerts)
        self.diagnoser.set_jobs(jobs)

    def publish(self, changes: list[Alert], now: float) -> None:
        """In the engine's thread."""
        events = [alert_event(alert) for alert in changes]
        repairs = self.diagnoser.stage.fabric.repairs
        while repairs:
            (device, port), removed, fitted = repairs.pop()
            repair = {"device": device, "port": port, "at": now, "removed": removed, "fitted": fitted}
            events.append(Event("repair", f"{device}\n{port}\n{now:.0f}", repair, now))
        if events:
            self._loop.call_soon_threadsafe(self.ledger.offer, events)

    async def look(self, read: Callable[[Scene], _Result]) -> _Result:
        """Read the fabric in the engine's thread. Return copies, and be quick: the engine waits."""
        return await self._worker.call(lambda: read(self.diagnoser.stage.scene(self.clock())))

    async def acknowledge(self, alert_id: str, by: str, note: str) -> bool:
        """False if no such alert is firing."""
        fields = {"acknowledged_at": self.clock(), "acknowledged_by": by, "acknowledgement_note": note}
        return await self._change(lambda: self.diagnoser.alerts.amend(alert_id, **fields) is not None)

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
        """Retire by exact name: a stranger's must not be taken for the short or long form of another's."""

        def retire_all() -> None:
            for name in devices:
                if (node := self.diagnoser.stage.fabric.node(name)) and node.name == name:
                    self.diagnoser.retire(name, self.clock())

        await self._change(retire_all)

    async def add_silence(self, **fields: Any) -> Silence:
        silence = Silence(id=uuid.uuid4().hex[:16], **fields)
        await self.ledger.commit([Event("silence", silence.id, asdict(silence), silence.ends_at)])
        return silence

    async def end_silence(self, silence: Silence) -> None:
        ended = replace(silence, ends_at=min(silence.ends_at, self.clock()))
        await self.ledger.commit([Event("silence", ended.id, asdict(ended), ended.ends_at)])

    async def set_jobs(self, jobs: list[Job]) -> None:
        """`jobs` is the whole list: a running job that is missing from it has ended."""
        running, listed = self.ledger.live.jobs, {job.id for job in jobs}
        ended = [replace(job, ended_at=self.clock()) for job in running.values() if job.id not in listed]
        changed = [job for job in jobs if running.get(job.id) != job] + ended
        try:
            await self.ledger.commit(Event("job", job.id, asdict(job), job.ended_at) for job in changed)
        finally:
            if self.ledger.writable:  # on a full disk too, alerts should name the jobs that they hurt
                await self._worker.call(lambda: self.diagnoser.set_jobs(jobs))

    async def _change(self, change: Callable[[], _Result]) -> _Result:
        if not self.ledger.writable:
            raise NotSaved("this diagnoser is on standby; ask the active one")

        def apply() -> _Result:
            result = change()
            self.publish(self.diagnoser.alerts.take_changes(), self.clock())
            return result

        result = await self._worker.call(apply)
        await self.ledger.commit()
        return result
