"""Run a daemon as a process: logs, limits and signals."""

import asyncio
import faulthandler
import gc
import logging
import resource
import signal
import time
from contextlib import suppress

from collector.daemon.wiring import Daemon
from collector.model.tasks import cancel

log = logging.getLogger(__name__)

STOP_WITHIN_S = 25  # under the 30 s for which Kubernetes waits


def prepare_process(log_level: str) -> None:
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(format="%(asctime)sZ %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S", force=True)
    # Libraries stay at warnings: at lower levels they log URLs, which may hold secrets.
    logging.getLogger("collector").setLevel(log_level.upper())
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    logging.getLogger("apscheduler.executors.default").addFilter(_is_not_a_cancelled_job)
    logging.getLogger("grpc._cython.cygrpc").addFilter(_is_not_a_stream_cut_by_shutdown)
    with suppress(ValueError, OSError):  # each agent is a socket
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _is_not_a_cancelled_job(record: logging.LogRecord) -> bool:
    """Shutdown cancels the jobs that are running, which is no error."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def _is_not_a_stream_cut_by_shutdown(record: logging.LogRecord) -> bool:
    """Its agent connects again, and sends what was not acknowledged."""
    return not record.getMessage().endswith("due to server stop.")


async def serve_until_stopped(daemon: Daemon) -> None:
    loop, stopped, reload_wanted = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()

    async def keep_reloading() -> None:
        """Signals that come during the start, or during a reload, lead to one more."""
        while await reload_wanted.wait():
            reload_wanted.clear()
            try:
                await daemon.reload()
            except Exception:
                log.exception("a reload failed")

    for stop in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(stop, stopped.set)
    loop.add_signal_handler(signal.SIGHUP, reload_wanted.set)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])
    # A full collection over thousands of streams stalls the loop, and the hot path makes no cycles.
    gc.set_threshold(50_000, 20, 100)
    while not stopped.is_set():
        async with daemon.running():
            gc.freeze()
            reloading = asyncio.create_task(keep_reloading())
            ends = (asyncio.create_task(stopped.wait()), asyncio.create_task(daemon.until_left_behind()))
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            # If a stalled engine or a hung disk holds the shutdown up, say where, and go. That is as safe as a crash.
            faulthandler.dump_traceback_later(STOP_WITHIN_S, exit=True, file=2)
            await cancel(reloading, *ends)
        faulthandler.cancel_dump_traceback_later()
        gc.unfreeze()
