"""Keeps periodic jobs to their pace when the system's clock steps, which APScheduler goes by."""

import asyncio
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.base import BaseScheduler
from apscheduler.triggers.interval import IntervalTrigger

_LOOK_EVERY_S = 1.0


class Every(IntervalTrigger):  # type: ignore[misc]
    """Counts from now. After a step forward, the library's own trigger lists every run that it takes to be missed."""

    def get_next_fire_time(self, _previous: datetime | None, now: datetime) -> datetime:
        return now + timedelta(seconds=self.interval_length)


async def keep_pace(scheduler: BaseScheduler) -> None:
    """After a step back, each job would wait for the clock to return to where it was."""
    while True:
        await asyncio.sleep(_LOOK_EVERY_S)
        jobs, now = scheduler.get_jobs(), datetime.now(UTC)
        for job in jobs:
            if job.next_run_time and job.next_run_time > now + job.trigger.interval:
                job.modify(next_run_time=now)
