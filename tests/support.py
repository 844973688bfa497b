"""Small tools for tests that run real servers and processes."""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.usage import free_port as free_port

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
FABRICWATCH = [sys.executable, "-m", "collector"]


def fabricwatch(*arguments, **options):
    """Run the program as a user would."""
    return subprocess.run([*FABRICWATCH, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)


def eventually(check, timeout_s=60):
    """Wait for another thread or process: the first truthy result of `check`, which may raise until then."""
    deadline, failure = time.monotonic() + timeout_s, None
    while time.monotonic() < deadline:
        try:
            if result := check():
                return result
        except Exception as error:
            failure = error
        threading.Event().wait(0.03)
    raise AssertionError(f"not true within {timeout_s} s") from failure


@contextmanager
def running(command, **options):
    """A process that ends with the block."""
    process = subprocess.Popen([str(word) for word in command], **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
