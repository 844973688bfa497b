"""What each alert has cost the jobs that it touches. The figures are those of `job`, stored to sort by."""

import asyncio
import logging
import math
import time
from contextlib import suppress

from collector.alerting.ledger import NotSaved
from collector.alerting.live_state import job_from
from collector.answers.view import FabricView
from collector.model.alert import unix_seconds
from collector.model.allowance import ALLOWANCE, Allowance
from collector.model.document import Document
from collector.model.errors import InputError
from collector.model.history import HOUR_S
from collector.model.jobs import Job
from collector.store.events import Event
from collector.store.records import AlertQuery

log = logging.getLogger(__name__)

ESTIMATE_EVERY_S = 60.0
_CPU_SHARE = 0.02  # of a core
_BEFORE_S = 2 * HOUR_S  # of an alert, to learn the job's usual pace
_AFTER_S = 900.0  # of its end, to see the job recover
_Due = tuple[Job, float, list[str]]  # with the time to start from, and the alerts' ids


class AlertCosts:
    def __init__(self, view: FabricView) -> None:
        self._view, self._ledger = view, view.ledger
        self._stored: tuple[int, dict[str, dict[str, float]]] = -1, {}
        self._estimated_at: dict[str, float] = {}  # by job
        self._budget_s = 0.0

    def of(self, alert_id: str) -> Document:
        """An alert's fields."""
        by_job = self._by_alert().get(alert_id, {})
        costliest = sorted(by_job, key=lambda job: -by_job[job])
        return {
            "gpu_hours_lost": _total(by_job) if by_job else None,
            "job_costs": [{"id": job, "gpu_hours_lost": by_job[job]} for job in costliest],
        }

    def costly(self) -> dict[str, float]:
        """The GPU-hours of the alerts that have cost any."""
        return {alert_id: hours for alert_id, by_job in self._by_alert().items() if (hours := _total(by_job))}

    async def estimate(self) -> None:
        """The jobs that have waited longest go first, for as long as this round's share of the CPU lasts."""
        if not self._ledger.writable:
            return
        self._budget_s = min(self._budget_s, 0) + _CPU_SHARE * ESTIMATE_EVERY_S
        token = ALLOWANCE.set(allowance := Allowance())
        try:
            for due in await asyncio.to_thread(self._due):
                if self._budget_s <= 0:
                    break
                if changes := await asyncio.to_thread(self._estimate, *due):
                    with suppress(NotSaved):
                        await self._ledger.commit(changes)
        finally:
            allowance.withdrawn = True  # for a thread that a shutdown has left behind
            ALLOWANCE.reset(token)

    def _by_alert(self) -> dict[str, dict[str, float]]:
        if self._stored[0] != (revision := self._ledger.revision("cost")):
            self._stored = revision, {key: data["jobs"] for key, data in self._ledger.records("cost").items() if data}
        return self._stored[1]

    def _due(self) -> list[_Due]:
        touching: dict[str, list[Document]] = {}
        for alert in self._ledger.alerts(AlertQuery(since=self._view.clock() - _AFTER_S)):
            for named in alert["jobs"]:
                touching.setdefault(named["id"], []).append(alert)
        self._estimated_at = {job: self._estimated_at.get(job, -math.inf) for job in touching}
        due = []
        for job in filter(None, map(self._job, sorted(touching, key=self._estimated_at.__getitem__))):
            # A fault that is older than the job leaves no better pace to compare with.
            onsets = {alert["id"]: onset for alert in touching[job.id] if (onset := _onset_during(alert, job))}
            if onsets and self._estimated_at[job.id] < (job.ended_at or math.inf) + _AFTER_S:
                due.append((job, max(job.started_at, min(onsets.values()) - _BEFORE_S), list(onsets)))
        return due

    def _job(self, job_id: str) -> Job | None:
        if running := self._ledger.live.jobs.get(job_id):
            return running
        return job_from(stored) if (stored := self._ledger.store.record("job", job_id)) else None

    def _estimate(self, job: Job, since: float, alert_ids: list[str]) -> list[Event]:
        from collector.answers.impact.answer import impact  # a daemon whose jobs meet no fault does without pandas

        self._estimated_at[job.id] = now = self._view.clock()
        began = time.thread_time()
        try:
            findings = impact(self._view, job.every_node, since, min(job.ended_at or now, now), job)["findings"]
        except InputError as error:
            log.debug("the cost to job %s stays as it was: %s", job.id, error)
            return []
        finally:
            self._budget_s -= time.thread_time() - began
        hours, changes = {each["alert_id"]: each["gpu_hours_lost"] for each in findings}, []
        for alert_id in alert_ids:
            before = self._by_alert().get(alert_id, {})
            if hours.get(alert_id) != before.get(job.id):
                by_job = {
                    name: each for name, each in (before | {job.id: hours.get(alert_id)}).items() if each is not None
                }
                changes.append(Event("cost", alert_id, {"jobs": by_job}, now))
        return changes


def _onset_during(alert: Document, job: Job) -> float | None:
    onsets = (unix_seconds(each["since"]) for each in alert["stretches"])
    return next((each for each in onsets if job.started_at < each < (job.ended_at or math.inf)), None)


def _total(by_job: dict[str, float]) -> float:
    return round(sum(by_job.values()), 2)
