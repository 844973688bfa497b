"""Give a running daemon a new config, all of it or none.

Whatever can fail is done first, by `prepare`. Each part then takes its share, and disturbs only what has changed.
"""

import asyncio
import logging
from collections.abc import Callable

from collector.api.security import Tokens
from collector.daemon.http_server import HttpServer
from collector.daemon.prepared import Prepared, prepare
from collector.daemon.topology_watch import stamps_of
from collector.model.errors import InputError
from collector.service.changes import reloadable
from collector.service.config import Config
from collector.service.running import Service
from collector.sources.gnmi.targets import read_targets

log = logging.getLogger(__name__)


class Reloader:
    def __init__(self, service: Service, http: HttpServer, tokens: Tokens, watched: list[object]) -> None:
        """`watched` has the stamps of the target files from before they were read."""
        self._service, self._runtime, self._http, self._tokens = service, service.runtime, http, tokens
        self._read_stamps = self._seen_stamps = watched
        self._one_at_a_time = asyncio.Lock()

    async def reload(self, read_config: Callable[[], Config]) -> None:
        health = self._runtime.health
        async with self._one_at_a_time:
            try:
                prepared, waiting = await asyncio.to_thread(self._prepare, read_config)
            except Exception as error:
                health.report("config", f"keeping the old settings: {_described(error)}")
                return
            try:
                await self._commit(prepared)
            except Exception as error:
                health.report("config", f"only partly reloaded, so restart: {_described(error)}")
                return
            health.report("config", None)
            health.report("restart", f"changed, but only a restart applies: {', '.join(waiting)}" if waiting else None)
            health.problems.pop("target_files", None)
            log.info("reloaded the config")

    async def follow_target_files(self) -> None:
        """Only once a file has stopped changing: the switches that a half-written one lacks would be forgotten."""
        async with self._one_at_a_time:
            config, port_side = self._runtime.config, self._service.port_side
            seen_before, self._seen_stamps = self._seen_stamps, stamps_of(config.gnmi.target_files)
            if not port_side or self._seen_stamps != seen_before or self._seen_stamps == self._read_stamps:
                return
            self._read_stamps = self._seen_stamps
            try:
                targets = await asyncio.to_thread(read_targets, config.gnmi)
            except (InputError, OSError) as error:
                self._runtime.health.report("target_files", f"keeping the old targets: {_described(error)}")
                return
            await port_side.set_targets(targets)
            self._runtime.health.report("target_files", None)
            log.info("gNMI targets: %d", len(targets))

    def _prepare(self, read_config: Callable[[], Config]) -> tuple[Prepared, list[str]]:
        wanted, port_side = read_config(), self._service.port_side
        config, waiting = reloadable(self._runtime.config, wanted)
        if waiting:
            prepare(wanted)  # or the restart that it calls for would fail
        return prepare(config, port_side.fetched.configured if port_side else ()), waiting

    async def _commit(self, prepared: Prepared) -> None:
        self._runtime.config = config = prepared.config
        logging.getLogger("collector").setLevel(config.log_level.upper())
        self._tokens.replace(prepared.tokens)
        self._http.present(prepared.http_tls)
        if fabric_side := self._service.fabric_side:
            fabric_side.ledger.receivers = [each.key for each in prepared.receivers]
            await fabric_side.notifier.replace(prepared.receivers)
        await self._runtime.worker.call(self._service.retune)
        if port_side := self._service.port_side:
            await port_side.set_targets(prepared.targets)
            await port_side.fetched.set_pollers(prepared.pollers)
            await port_side.grpc.present(prepared.grpc_tls)


def _described(error: Exception) -> str:
    if isinstance(error, InputError | OSError):
        return str(error).replace("\n", "; ")
    log.error("the reload failed", exc_info=error)
    return f"{type(error).__name__}; see the log"
