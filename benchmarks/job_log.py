"""How fast, and in how much memory, `fabricwatch job --log` judges a large job's logs. Prints lines of JSON."""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

_GPUS, _LONG_LINE_BYTES = 8, 10_000_000


def _host(rank: int) -> str:
    return f"gpu{rank // _GPUS:04}"


def _address(rank: int) -> str:
    return f"10.1.{rank // _GPUS // 250}.{rank // _GPUS % 250 + 1}"


def _header(rank: int) -> str:
    return f"{_host(rank)}:{40_000 + rank}:{90_000 + rank} [{rank % _GPUS}]"


def _start(rank: int, ranks: int) -> Iterator[str]:
    info, adapters = f"{_header(rank)} NCCL INFO", " ".join(f"[{at}]mlx5_{at}:1/IB" for at in range(_GPUS))
    yield f"{info} Bootstrap : Using eth0:{_address(rank)}<0>"
    yield f"{info} NET/IB : Using {adapters} [RO]; OOB eth0:{_address(rank)}<0>"
    yield f"{info} Using network IB"
    for number, size in ((rank, ranks), (rank % _GPUS, _GPUS), (rank // _GPUS, ranks // _GPUS)):
        yield f"{info} comm 0x55d9{rank:08x} rank {number} nranks {size} cudaDev 0 busId 1b000 - Init COMPLETE"


def _completion(rank: int, peer: int, status: int) -> str:
    text = f"NET/IB: Got completion from peer {_address(peer)}<{rank + 1024}> with status={status} opcode=0 len=0"
    return f"{_header(rank)} net_ib.cc:2244 NCCL WARN {text} vendor err 129 (Send) hca mlx5_{rank % _GPUS}"


def _end(rank: int, ranks: int, faulty: int) -> Iterator[str]:
    """Four ranks get no answer from one. All others print what bystanders do."""
    is_neighbour = abs(rank - faulty) in (_GPUS, 2 * _GPUS)
    yield _completion(rank, faulty, 12) if is_neighbour else _completion(rank, (rank + _GPUS) % ranks, 5)
    torch = f"[rank{rank}]:[E504 10:{0 if is_neighbour else 10:02}:31.123456789 ProcessGroupNCCL.cpp:616]"
    if not is_neighbour:
        work = "WorkNCCL(SeqNum=77, OpType=ALLREDUCE, NumelIn=1024, NumelOut=1024, Timeout(ms)=600000)"
        yield f"{torch} [Rank {rank}] Watchdog caught collective operation timeout: {work} ran for 600020 milliseconds"
        yield f"{torch} [PG ID 0 PG GUID 0(default_pg) Rank {rank}] at work: 77, last enqueued NCCL work: 78, last ..."
    yield f"{torch} Process group watchdog thread terminated with exception: NCCL error: remote process exited"
    yield f"{_header(rank)} socket.cc:50 NCCL WARN Connection closed by remote peer {_host((rank + 9) % ranks)}<4011>"
    yield f"[rank{rank}]: torch.distributed.DistBackendError: NCCL communicator was aborted on rank {rank}."
    yield f"W0504 10:10:40.770000 924 api.py:1014] Sending process {40_000 + rank} closing signal SIGTERM"


# What the bulk of the logs is made of. Only the first is of lines that no rule reads.
_FILLERS: dict[str, Callable[[int], str]] = {
    "steps": lambda rank: f"[rank{rank}]: 2026-05-04 09:59:00 step 8100 loss 2.310 lr 0.00030 step_time 1.21s",
    "routes": lambda rank: f"{_header(rank)} NCCL INFO Channel 00/0 : {rank}[0] -> 0[0] [send] via NET/IB/3/GDRDMA",
    "warnings": lambda rank: _completion(rank, 0, 5),
}


def _write(folder: Path, ranks: int, size: int, filler: str, is_one_file: bool) -> None:
    faulty = ranks // 2 + 3
    lines = [f"{_FILLERS[filler](rank)}\n" for rank in range(ranks)]
    repeats, long_line = size // sum(map(len, lines)) + 1, "#" * min(_LONG_LINE_BYTES, size) + "\n"
    if is_one_file:
        with (folder / "job.out").open("w") as file:
            file.writelines(f"{line}\n" for rank in range(ranks) for line in _start(rank, ranks))
            file.writelines([long_line, *["".join(lines)] * repeats])
            file.writelines(f"{line}\n" for rank in range(ranks) for line in _end(rank, ranks, faulty))
        return
    for rank in range(ranks):
        start, end = "\n".join(_start(rank, ranks)), "\n".join(_end(rank, ranks, faulty))
        (folder / f"{rank}.log").write_text(f"{start}\n{long_line * (rank == 0)}{lines[rank] * repeats}{end}\n")


def measure_job_log(ranks: int, size: int, filler: str, is_one_file: bool) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder, socket.socket() as no_collector:
        _write(Path(folder), ranks, size, filler, is_one_file)
        no_collector.bind(("127.0.0.1", 0))
        flags = ["--json", "--http", f"127.0.0.1:{no_collector.getsockname()[1]}"]
        command, began = [sys.executable, "-m", "collector", "job", "--log", folder, *flags], time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert process.stdout
            answer, usage = json.load(process.stdout), os.wait4(process.pid, 0)[2]
        return {
            "filler": filler,
            **answer["read"],
            "gb": round(sum(path.stat().st_size for path in Path(folder).iterdir()) / 1e9, 2),
            "wall_s": round(time.monotonic() - began, 1),
            "cpu_s": round(usage.ru_utime + usage.ru_stime, 1),
            "peak_mb": round(usage.ru_maxrss * 1024 / 1e6),
            "is_right": (answer["verdict"], answer["suspects"][0]["device"]) == ("yes", _host(ranks // 2 + 3)),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=16_384)
    parser.add_argument("--gb", type=float, default=2)
    parser.add_argument("--filler", choices=_FILLERS, action="append", help="by default, each in turn")
    parser.add_argument("--one-file", action="store_true", help="in place of one for each rank")
    given = parser.parse_args()
    for filler in given.filler or _FILLERS:
        print(json.dumps(measure_job_log(given.ranks, int(given.gb * 1e9), filler, given.one_file)), flush=True)


if __name__ == "__main__":
    main()
