"""Feed history from the diagnosis, save it, and seal and expire its days. None of its failures stops an alert."""

import asyncio
import logging
import sqlite3
import sys
import time
from contextlib import suppress
from pathlib import Path

from collector.engine.diagnoser import Diagnoser
from collector.model.updates import Update
from collector.service.runtime import TIDY_EVERY_S, Runtime
from collector.sources.common.programs import run_program
from collector.store.data_directory import HISTORY
from collector.store.history.days import SealedDay
from collector.store.history.history import History

log = logging.getLogger(__name__)

_SAVE_EVERY_S = 12.0  # a little over the time between checkpoints, each of which saves too
_LOOK_EVERY_S = 1.0
_SAVING_SHARE = 0.03  # of the time, at most, goes to saving news early
_IMPORT_ROOT = Path(__file__).parents[2]  # so that sealing runs this very code


class HistoryKeeper:
    def __init__(self, runtime: Runtime, diagnoser: Diagnoser) -> None:
        self._runtime, self._stage = runtime, diagnoser.stage
        self.history = History(runtime.config.data_dir / HISTORY, runtime.clock)
        runtime.on_stop.callback(self.history.close)
        self._saved_at, self._saving_took_s = time.monotonic(), 0.0
        self._unrecorded = self._untidy = ""
        if runtime.config.history.max_mb:
            diagnoser.on_update = self._record
        self._report()

    def start(self) -> None:
        if self._runtime.config.history.max_mb:
            self._runtime.background(self._keep_saving(), "history")
            self._runtime.background(self._keep_tidy(), "history")

    async def save(self) -> None:
        self._saved_at = time.monotonic()
        await asyncio.to_thread(self.history.save)
        self._saving_took_s = time.monotonic() - self._saved_at
        self._report()

    async def tidy(self) -> None:
        files, config, now = self.history.files, self._runtime.config, self._runtime.clock()
        limits = (self._runtime.clock.ago(config.retention_s), config.history.max_mb << 20)
        try:
            await asyncio.to_thread(files.trim, *limits)  # first, as sealing needs room
            while day := await asyncio.to_thread(files.due_for_sealing, now):
                await self._seal(day)
            await asyncio.to_thread(files.trim, *limits)
            await asyncio.to_thread(self.history.forget_departed)
            self._untidy = ""
        except (OSError, sqlite3.Error) as error:
            self._untidy = f"old days are not being sealed or deleted: {error}"
        self._report()

    def _record(self, update: Update) -> None:
        """In the engine's thread."""
        try:
            self.history.record(update, self._stage.silence)
        except Exception as error:
            if not self._unrecorded:
                log.exception("history failed to record an update; alerts carry on")
            self._unrecorded = f"some samples were not recorded: {type(error).__name__}"

    async def _keep_saving(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            waited_s = time.monotonic() - self._saved_at
            if waited_s >= _SAVE_EVERY_S or (self.history.has_news and waited_s * _SAVING_SHARE >= self._saving_took_s):
                await self.save()
            self._report()

    async def _keep_tidy(self) -> None:
        with suppress(OSError):  # tidying reports it
            await asyncio.to_thread(self.history.files.check_files)
        while True:
            await self.tidy()
            await asyncio.sleep(TIDY_EVERY_S)

    async def _seal(self, day: SealedDay) -> None:
        arguments = ("-m", "collector.store.history.sealing", day.path.parent.resolve(), day.day, day.serial)
        status, damaged, errors = await run_program([sys.executable, *map(str, arguments)], _IMPORT_ROOT)
        if status:
            raise OSError(errors.splitlines()[-1] if errors else f"sealing ended with status {status}")
        if int(damaged):
            self.history.files.note_damage(day.path, f"the journal had lost records of {int(damaged)} devices")

    def _report(self) -> None:
        problems = (self.history.files.problem(), self._untidy, self._unrecorded)
        self._runtime.health.report("history", "; ".join(filter(None, problems)) or None)
