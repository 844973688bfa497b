"""Fetch the job list, and hand it to the diagnosis."""

import asyncio
from collections.abc import Awaitable, Callable

import httpx

from collector.model.component_health import ComponentHealth
from collector.model.errors import InputError
from collector.model.jobs import Job
from collector.parsing.certificates import trusting
from collector.parsing.secrets import read_secret
from collector.sources.common.http import bounded
from collector.sources.common.programs import MAX_OUTPUT_BYTES, output_of
from collector.sources.jobs.settings import SlurmSettings
from collector.sources.jobs.slurm import parse_jobs

_TIMEOUT_S = 45.0


async def poll_slurm(
    settings: SlurmSettings,
    set_jobs: Callable[[list[Job]], Awaitable[None]],
    health: ComponentHealth,
    clock: Callable[[], float],
) -> None:
    """After a failure the last list stands."""
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            content = await (output_of(settings.command) if settings.command else _fetch(settings))
        await set_jobs(await asyncio.to_thread(parse_jobs, content, clock()))
        health.report("slurm", None)
    except TimeoutError:
        health.report("slurm", f"no job list within {_TIMEOUT_S:g} s")
    except (InputError, OSError) as error:
        health.report("slurm", str(error))
    except Exception as error:  # by its type alone, since the text of an HTTP error can quote a header
        health.report("slurm", f"no job list: {type(error).__name__}")


async def _fetch(settings: SlurmSettings) -> bytes:
    headers = {"Accept": "application/json"}
    if settings.token_file:  # read each time, since Slurm's tokens expire; as `scontrol token` prints it, or bare
        headers["X-SLURM-USER-TOKEN"] = read_secret(settings.token_file).removeprefix("SLURM_JWT=")
    async with (
        httpx.AsyncClient(verify=trusting(settings.ca), timeout=None) as client,
        client.stream("GET", settings.url, headers=headers) as reply,
    ):
        if reply.status_code != 200:
            raise InputError(f"slurmrestd answered HTTP {reply.status_code}")
        return b"".join([chunk async for chunk in bounded(reply.aiter_bytes(), MAX_OUTPUT_BYTES)])
