"""Read what Slurm's commands print, or its server sends, up to a limit."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryFile

from collector.model.errors import InputError
from collector.sources.common.http import bounded

MAX_REPLY_BYTES = 256 << 20


async def output_of(command: Sequence[str], **environment: str) -> bytes:
    with TemporaryFile() as errors:
        process = await asyncio.create_subprocess_exec(
            *command, stdin=DEVNULL, stdout=PIPE, stderr=errors, env=os.environ | environment
        )

        async def chunks() -> AsyncIterator[bytes]:
            while process.stdout and (chunk := await process.stdout.read(1 << 20)):
                yield chunk

        try:
            content = await whole_reply(chunks())
            if status := await process.wait():
                errors.seek(0)
                message = " ".join(errors.read(400).decode(errors="replace").split())
                raise InputError(f"{command[0]} exited with {status}: {message}")
            return content
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    process.kill()


async def whole_reply(chunks: AsyncIterator[bytes]) -> bytes:
    return b"".join([chunk async for chunk in bounded(chunks, MAX_REPLY_BYTES)])
