"""What every part of a running daemon shares: settings, a clock, the engine's thread, and the means to run work."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from typing import Any

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from collector.model.component_health import ComponentHealth
from collector.model.tasks import cancel
from collector.service.config import Config
from collector.service.job_timing import Every, keep_pace
from collector.service.steady_clock import DaemonClock
from collector.service.worker import Worker

log = logging.getLogger(__name__)

TIDY_EVERY_S = 600.0


class Runtime:
    """Whatever is put on `on_stop` is undone when the daemon stops, the last first."""

    def __init__(self, config: Config, clock: DaemonClock, url: str, on_stop: AsyncExitStack) -> None:
        self.config, self.clock, self.on_stop = config, clock, on_stop
        self.url = url  # at which others reach this daemon
        self.health = ComponentHealth()
        self.worker: Worker[Any] = Worker(clock, self.health)
        self.figures: dict[str, tuple[str, Callable[[], float]]] = {}  # more metrics, with their help
        # By default a job that is a second late is skipped, and a busy loop is when these matter most.
        self._scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True})

    def runbook_url(self, kind: str) -> str:
        return f"{(self.config.notify.runbook_url or f'{self.url}/runbooks').rstrip('/')}/{kind}"

    def background(self, work: Coroutine[Any, Any, None], name: str) -> None:
        """If the work fails, the component `name` says so."""

        async def guarded() -> None:
            try:
                await work
            except Exception as error:
                log.exception("%s has stopped", name)
                self.health.report(name, f"has stopped: {type(error).__name__}")

        task = asyncio.create_task(guarded(), name=name)
        task.add_done_callback(lambda _: work.close())  # it may be cancelled before it has begun
        self.on_stop.push_async_callback(cancel, task)

    def every(self, seconds: float, job: Callable[[], Any], at_once: bool = False) -> None:
        added = self._scheduler.add_job(job, Every(seconds=seconds, timezone=UTC))
        if at_once:
            added.modify(next_run_time=datetime.now(UTC))

    def start_jobs(self) -> None:
        self._scheduler.start()
        self.on_stop.callback(self._scheduler.shutdown, wait=False)
        self.background(keep_pace(self._scheduler), "jobs")
