"""Runs the host's own programs, with a limit on their time."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress

from collector.parsing.terminal import without_escapes

TIMEOUT_S = 20.0
_REFUSAL = re.compile(r"(?i)permission denied|not permitted|be root|read-only file system")


class ToolError(Exception):
    pass


class NotPermittedError(ToolError):
    pass


class Tools:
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
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as process:
            self._running.add(process)
            try:
                output, errors = process.communicate(timeout=self._timeout_s)
            except subprocess.TimeoutExpired:
                _kill(process)
                raise ToolError(f"no answer in {self._timeout_s:g} s") from None
            finally:
                self._running.discard(process)
        if process.returncode:
            message = " ".join(without_escapes(errors or output).split())[:200] or f"exit status {process.returncode}"
            raise NotPermittedError(message) if _REFUSAL.search(errors + output) else ToolError(message)
        return output

    def stop(self) -> None:
        for process in self._running.copy():
            _kill(process)


def _kill(process: "subprocess.Popen[str]") -> None:
    """With its children: mlxlink is a wrapper script in some installations."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
