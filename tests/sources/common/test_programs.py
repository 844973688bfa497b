import asyncio
import os
import sys

import pytest

from collector.model.errors import InputError
from collector.sources.common import programs
from collector.sources.common.programs import output_of, run_program

pytestmark = pytest.mark.anyio


async def test_a_program_runs_in_its_folder_and_gives_its_status_and_both_outputs(tmp_path):
    result = await run_program(["sh", "-c", 'pwd -P; echo "$WORD" >&2; exit 3'], tmp_path, WORD="odd")
    assert result == (3, f"{tmp_path.resolve()}\n".encode(), "odd\n")


async def test_a_failure_quotes_what_the_program_said():
    with pytest.raises(InputError, match="sh exited with 2: no such cluster"):
        await output_of(["sh", "-c", "echo no such cluster >&2; exit 2"])


async def test_endless_output_is_refused(monkeypatch):
    monkeypatch.setattr(programs, "MAX_OUTPUT_BYTES", 1 << 20)
    with pytest.raises(InputError, match="over the limit of 1 MiB"):
        await run_program([sys.executable, "-c", "import time; print('x' * (2**20 + 1), flush=True); time.sleep(60)"])


async def test_giving_up_on_a_wrapper_ends_its_child(tmp_path):
    os.mkfifo(held := tmp_path / "held")
    running = asyncio.create_task(run_program(["sh", "-c", f"(sleep 20; echo alive) > {held} & wait"]))
    with await asyncio.to_thread(held.open) as from_child:
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
        assert await asyncio.to_thread(from_child.read) == ""


async def test_giving_up_on_a_wrapper_while_it_starts_ends_its_child(tmp_path):
    os.mkfifo(held := tmp_path / "held")
    running = asyncio.create_task(run_program(["sh", "-c", f"(sleep 5; echo alive) > {held} & wait"]))
    for _ in range(2):  # enough turns of the loop to start the program, and too few to connect its pipes
        await asyncio.sleep(0)
    with held.open() as from_child:
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
        assert await asyncio.to_thread(from_child.read) == ""
