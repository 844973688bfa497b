"""Runs other programs. Each gets a process group of its own, so that giving up on it ends its children too."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import NamedTuple

from collector.model.errors import InputError
from collector.parsing.terminal import without_escapes

TIMEOUT_S = 20.0
MAX_OUTPUT_BYTES = 256 << 20
_DIES_WITHIN_S = 1.0
_REFUSAL = re.compile(r"(?i)permission denied|not permitted|be root|read-only file system")
# lldpctl dates its complaints, and one that never repeats would be logged at each try.
_TIME_STAMP = re.compile(r"(?m)^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d ")


class ToolError(Exception):
    pass


class NotPermittedError(ToolError):
    pass


class ProgramResult(NamedTuple):
    status: int
    output: bytes
    errors: str


async def run_program(command: Sequence[str], folder: Path | None = None, **environment: str) -> ProgramResult:
    """Cancelling this, as `asyncio.timeout` does, kills the program."""
    start = asyncio.create_subprocess_exec(
        *command,
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=PIPE,
        cwd=folder,
        env=os.environ | environment,
        start_new_session=True,
    )
    starting = asyncio.create_task(start)
    try:
        process = await asyncio.shield(starting)  # a start that is cancelled kills the program, but not its children
        output, errors = await asyncio.gather(_read_all(process.stdout), _read_all(process.stderr))
        return ProgramResult(await process.wait(), output, errors.decode(errors="replace"))
    except BaseException:
        process = await starting
        _kill(process.pid)
        with suppress(TimeoutError):  # one that sudo started is not ours to kill
            await asyncio.wait_for(process.wait(), _DIES_WITHIN_S)
        raise


async def output_of(command: Sequence[str], **environment: str) -> bytes:
    """Of a program that must succeed."""
    status, output, errors = await run_program(command, None, **environment)
    if status:
        raise InputError(f"{command[0]} exited with {status}: {' '.join(errors[:400].split())}")
    return output


async def _read_all(stream: asyncio.StreamReader | None) -> bytes:
    content = bytearray()
    while stream and (chunk := await stream.read(1 << 20)):
        content += chunk
        if len(content) > MAX_OUTPUT_BYTES:
            raise InputError(f"the output is over the limit of {MAX_OUTPUT_BYTES >> 20} MiB")
    return bytes(content)


class Tools:
    """For the host agent, which reads each source in a thread."""

    def __init__(self, search_path: str | None = None, timeout_s: float = TIMEOUT_S) -> None:
        # A service's PATH often lacks the sbin folders, where ethtool and lldpctl are.
        self._search_path = search_path or os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"])
        self._timeout_s = timeout_s
        self._running: set[subprocess.Popen[str]] = set()

    def find(self, *names: str) -> str | None:
        return next(filter(None, (shutil.which(name, path=self._search_path) for name in names)), None)

    def run(self, program: str, *arguments: str) -> str:
        with subprocess.Popen(
            [program, *arguments],
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as process:
            self._running.add(process)
            try:
                output, errors = process.communicate(timeout=self._timeout_s)
            except subprocess.TimeoutExpired:
                _kill(process.pid)
                raise ToolError(f"no answer in {self._timeout_s:g} s") from None
            finally:
                self._running.discard(process)
        if process.returncode:
            said = _TIME_STAMP.sub("", without_escapes(errors or output))
            message = " ".join(said.split())[:200] or f"exit status {process.returncode}"
            raise NotPermittedError(message) if _REFUSAL.search(errors + output) else ToolError(message)
        return output

    def stop(self) -> None:
        for process in self._running.copy():
            _kill(process.pid)


def _kill(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
