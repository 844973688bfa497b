"""Read what Slurm's commands print, or its server sends, up to a limit."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryFile

from collector.model.errors import InputError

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
            content = await bounded(chunks())
            if status := await process.wait():
                errors.seek(0)
                message = " ".join(errors.read(400).decode(errors="replace").split())
                raise InputError(f"{command[0]} exited with {status}: {message}")
            return content
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    process.kill()


async def bounded(chunks: AsyncIterator[bytes]) -> bytes:
    content = bytearray()
    async for chunk in chunks:
        content += chunk
        if len(content) > MAX_REPLY_BYTES:
            raise InputError(f"the job list is over the limit of {MAX_REPLY_BYTES >> 20} MiB")
    return bytes(content)
