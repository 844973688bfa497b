"""The jobs that the fabric side knows. Each source gives its whole list, and ends only jobs of its own."""

import asyncio
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial

from collector.alerting.ledger import Ledger, NotSaved
from collector.alerting.live_state import job_from
from collector.engine.diagnoser import Diagnoser
from collector.model.errors import InputError
from collector.model.jobs import Job, JobSource
from collector.service.runtime import TIDY_EVERY_S, Runtime
from collector.sources.jobs.poller import poll_slurm
from collector.sources.jobs.slurm import SLURM_ID
from collector.store.events import Event
from collector.topology.hostlist import expand_hostlist


class ReservedId(InputError):
    """A job from the API has an id that a scheduler could give to another."""


class Jobs:
    def __init__(self, runtime: Runtime, ledger: Ledger, diagnoser: Diagnoser) -> None:
        self._runtime, self._ledger, self._diagnoser = runtime, ledger, diagnoser
        self._slurm = runtime.config.slurm
        self._lock = asyncio.Lock()

    def start(self) -> None:
        self._runtime.every(TIDY_EVERY_S, self.end_abandoned, at_once=True)
        if self._slurm.is_on:
            self._runtime.every(self._slurm.interval_s, self.poll_slurm, at_once=True)

    def running(self) -> list[Job]:
        """Each once, under its first id."""
        return [job for job in self._ledger.live.jobs.values() if not job.alias_nodes]

    async def find(self, job_id: str) -> Job | None:
        """By any of its ids. The plus of `21+1`, typed into a URL, arrives as a space."""
        return await asyncio.to_thread(lambda: self._stored(job_id) or self._stored(job_id.replace(" ", "+")))

    async def put(self, jobs: list[Job]) -> None:
        """The whole list of those that come through the API."""
        for job in jobs:
            if self._slurm.is_on and SLURM_ID.fullmatch(job.id):
                raise ReservedId(f"{job.id} has the form of Slurm's ids, and this collector reads Slurm's jobs")
        await self._replace("api", jobs)

    async def poll_slurm(self) -> None:
        if self._ledger.writable:
            await poll_slurm(self._slurm, partial(self._replace, "slurm"), self._runtime.health, self._runtime.clock)

    async def end_abandoned(self) -> None:
        """No list will come to end the jobs of a scheduler that has left the config."""
        sources = set(map(self._source_of, self._ledger.live.jobs.values()))
        if "slurm" in sources and not self._slurm.is_on:
            with suppress(NotSaved):
                await self._replace("slurm", [])

    def _stored(self, job_id: str) -> Job | None:
        document = self._ledger.store.record("job", job_id)
        if document is None:
            return None
        job = job_from(document)
        return replace(job, nodes=expand_hostlist(job.alias_nodes)) if job.alias_nodes else job

    def _source_of(self, job: Job) -> JobSource:
        return job.source or ("slurm" if self._slurm.is_on else "api")

    async def _replace(self, source: JobSource, jobs: list[Job]) -> None:
        """A running job of this source that is missing from `jobs` has ended."""
        async with self._lock:
            running, now = self._ledger.live.jobs, self._runtime.clock()
            listed = {job.id: replace(job, source=source) for job in jobs}
            missing = [job for job in running.values() if job.id not in listed and self._source_of(job) == source]
            changed = [job for job in listed.values() if running.get(job.id) != job]
            changed += [replace(job, ended_at=now) for job in missing]
            try:
                await self._ledger.commit(Event("job", job.id, asdict(job), job.ended_at) for job in changed)
            finally:
                if self._ledger.writable:  # on a full disk too, alerts should name the jobs that they hurt
                    await self._runtime.worker.call(partial(self._diagnoser.set_jobs, list(running.values())))
