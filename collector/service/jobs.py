"""The jobs that the fabric side knows. Each source gives its whole list, and ends only jobs of its own."""

import asyncio
import logging
import re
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
from collector.sources.jobs.sacct import Accounting, AccountingFailed
from collector.sources.jobs.slurm import SLURM_ID, whole
from collector.store.events import Event
from collector.topology.hostlist import expand_hostlist

log = logging.getLogger(__name__)

_ID_FORMS: dict[JobSource, re.Pattern[str]] = {"slurm": SLURM_ID, "kubernetes": re.compile(r"[a-z0-9-]+/[^/]+/.+")}


class ReservedId(InputError):
    """A job from the API has an id that a scheduler could give to another."""


class Jobs:
    def __init__(self, runtime: Runtime, ledger: Ledger, diagnoser: Diagnoser) -> None:
        self._runtime, self._ledger, self._diagnoser = runtime, ledger, diagnoser
        self._slurm, self._kubernetes = runtime.config.slurm, runtime.config.kubernetes
        self._is_on: dict[JobSource, bool] = {"slurm": self._slurm.is_on, "kubernetes": self._kubernetes.is_on}
        self._accounting = Accounting(self._slurm.sacct_command)
        self._lock = asyncio.Lock()

    def start(self) -> None:
        self._runtime.every(TIDY_EVERY_S, self.end_abandoned, at_once=True)
        if self._slurm.is_on:
            self._runtime.every(self._slurm.interval_s, self.poll_slurm, at_once=True)
        if self._kubernetes.is_on:
            self._runtime.every(self._kubernetes.interval_s, self.poll_kubernetes, at_once=True)

    def running(self) -> list[Job]:
        """Each once, under its first id."""
        return [job for job in self._ledger.live.jobs.values() if not job.alias_nodes]

    async def find(self, job_id: str) -> Job | None:
        """By any of its ids, with every node that it has had. May raise AccountingFailed."""
        slurm_id = job_id.strip().replace(" ", "+")  # the plus of `21+1`, typed into a URL, arrives as a space
        if SLURM_ID.fullmatch(slurm_id) and (found := await self._find_in_slurm(slurm_id)):
            return found
        return await asyncio.to_thread(lambda: (job := self._known(job_id)) and _with_every_node(job))

    async def put(self, jobs: list[Job]) -> None:
        """The whole list of those that come through the API."""
        for source, form in _ID_FORMS.items():
            if self._is_on[source] and (taken := next((job.id for job in jobs if form.fullmatch(job.id)), None)):
                raise ReservedId(f"{taken} has the form of the ids that this collector reads from {source.title()}")
        await self._replace("api", jobs)

    async def poll_slurm(self) -> None:
        if self._ledger.writable:
            await poll_slurm(self._slurm, partial(self._replace, "slurm"), self._runtime.health, self._runtime.clock)

    async def poll_kubernetes(self) -> None:
        """After a failure the last list stands."""
        if not self._ledger.writable:
            return
        from collector.sources.jobs.kubernetes import connected

        try:
            async with connected(self._kubernetes) as kubernetes:
                jobs = await kubernetes.jobs()
            await self._replace("kubernetes", jobs)
            self._runtime.health.report("kubernetes", None)
        except (InputError, NotSaved) as error:
            self._runtime.health.report("kubernetes", str(error))

    async def end_abandoned(self) -> None:
        """No list will come to end the jobs of a scheduler that has left the config."""
        for source in set(map(self._source_of, self._ledger.live.jobs.values())):
            if source != "api" and not self._is_on[source]:
                with suppress(NotSaved):
                    await self._replace(source, [])

    async def _find_in_slurm(self, job_id: str) -> Job | None:
        """Accounting adds what the polls missed: a whole job, an array's other tasks, or the true time of an end."""
        known = await asyncio.to_thread(self._known_with_tasks, job_id)
        is_running_alone = list(known) == [job_id] and known[job_id].ended_at is None
        try:
            for job in [] if is_running_alone else await self._accounting.jobs(job_id, self._runtime.clock()):
                if job.id not in known or job.ended_at is not None:  # accounting can miss an end
                    known[job.id] = job
        except AccountingFailed as error:
            if not known:
                raise
            log.warning("%s", error)
        return await asyncio.to_thread(_meant_by, job_id, known)

    def _known_with_tasks(self, job_id: str) -> dict[str, Job]:
        tasks = map(job_from, self._ledger.store.records_starting("job", f"{job_id}_"))
        jobs = [self._known(job_id), *(task for task in tasks if task.alias_nodes)]
        return {job.id: job for job in jobs if job}

    def _known(self, job_id: str) -> Job | None:
        if running := self._ledger.live.jobs.get(job_id):
            return running
        document = self._ledger.store.record("job", job_id)
        return job_from(document) if document else None

    def _source_of(self, job: Job) -> JobSource:
        return job.source or ("slurm" if self._slurm.is_on else "api")

    async def _replace(self, source: JobSource, jobs: list[Job]) -> None:
        """A running job of this source that is missing from `jobs` has ended."""
        async with self._lock:
            running, now, listed = self._ledger.live.jobs, self._runtime.clock(), {job.id for job in jobs}
            missing = [job for job in running.values() if job.id not in listed and self._source_of(job) == source]
            changed = await asyncio.to_thread(self._changed, source, jobs, now)
            changed += [replace(job, ended_at=now) for job in missing]
            try:
                await self._ledger.commit(Event("job", job.id, asdict(job), job.ended_at) for job in changed)
            finally:
                if self._ledger.writable:  # on a full disk too, alerts should name the jobs that they hurt
                    await self._runtime.worker.call(partial(self._diagnoser.set_jobs, list(running.values())))

    def _changed(self, source: JobSource, jobs: list[Job], now: float) -> list[Job]:
        """Finished pods stay listed for days, and must not be written at every poll."""
        changed = []
        for listed in jobs:
            job, before = replace(listed, source=source), self._known(listed.id)
            if before and before.source == source == "kubernetes":
                job = job.continuing(before, now)
            if job != before:
                changed.append(job)
        return changed


def _meant_by(job_id: str, known: dict[str, Job]) -> Job | None:
    """An array's id is also that of its last task, but those who type it mean the array."""
    if tasks := [_with_every_node(job) for job in known.values() if job.id.startswith(f"{job_id}_")]:
        return whole(replace(tasks[0], id=job_id), tasks)
    return _with_every_node(known[job_id]) if job_id in known else None


def _with_every_node(job: Job) -> Job:
    nodes = expand_hostlist(job.alias_nodes) if job.alias_nodes else job.every_node
    return replace(job, nodes=nodes, alias_nodes="", earlier_nodes="")
