"""What one poll of a large UFM Telemetry endpoint costs, beside a plain read of its cells with Python's csv module.

python -m benchmarks.ufm_source [PORTS]
"""

import asyncio
import csv
import json
import resource
import sys
import tempfile
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from collector.sources.infiniband.ufm_poller import UfmPoller
from collector.sources.infiniband.ufm_settings import UfmSettings

_KEYS = "timestamp,Node_GUID,Port_Number,node_description,link_partner_node_guid,link_partner_port_num"
_STATES = {"logical_state": "ACT", "Link_speed_active": "NDR", "Link_width_active": "4x", "Module_Temperature": "58C"}
_COUNTERS = [
    *("Symbol_Errors", "Effective_Errors", "Link_Down", "PortRcvErrors", "PortXmitDiscards", "PortXmitWaitExtended"),
    *("PortXmitDataExtended", "PortRcvDataExtended", "PortXmitPktsExtended", "PortRcvPktsExtended"),
    *(f"Raw_Errors_Lane_{lane}" for lane in range(4)),
    *(f"hist{number}" for number in range(16)),
    *(f"unused{number}" for number in range(40)),
]


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def write_reply(path: Path, ports: int, now: float) -> None:
    """Leaves of 64 ports, each cabled to one of a host's eight adapters."""
    with path.open("w") as file:
        print(_KEYS, *_STATES, *_COUNTERS, sep=",", file=file)
        for cable in range(ports // 2):
            leaf, adapter = (hex(1 << 60 | cable // 64), cable % 64 + 1), (hex(1 << 61 | cable), 1)
            cells = ",".join([*_STATES.values(), *[str(int(now) + cable)] * len(_COUNTERS)])
            for near, description, far in (
                (leaf, f"MF0;leaf{cable // 64}:MQM9700/U1", adapter),
                (adapter, f"gpu{cable // 8} mlx5_{cable % 8}", leaf),
            ):
                print(round(now * 1e6), *near, description, *far, cells, sep=",", file=file)


async def poll(poller: UfmPoller, now: float) -> dict[str, float]:
    began, longest_s = time.process_time(), 0.0
    task = asyncio.create_task(poller.poll(now))
    while not task.done():
        before = time.monotonic()
        await asyncio.sleep(0.01)
        longest_s = max(longest_s, time.monotonic() - before - 0.01)
    ports = sum(len(report.declaration.ports) for report in task.result())
    return {"ports": ports, "cpu_s": round(time.process_time() - began, 2), "longest_stall_s": round(longest_s, 2)}


def main(ports: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietHandler, directory=folder))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        poller = UfmPoller(UfmSettings(url=f"http://127.0.0.1:{server.server_port}/reply"), "ufm_1")
        reply, polls = Path(folder) / "reply", []
        for now in (time.time(), time.time() + 30):
            write_reply(reply, ports, now)
            polls.append(asyncio.run(poll(poller, now)))
        began = time.process_time()
        with reply.open() as file:
            for row in csv.reader(file):
                [int(cell) for cell in row if cell.isdigit()]
        ratio = (time.process_time() - began) / polls[1]["cpu_s"]
        figures = {"reply_mb": reply.stat().st_size >> 20, "first": polls[0], "later": polls[1]}
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(json.dumps(figures | {"plain_read_over_later": round(ratio, 1), "peak_mb": peak_mb}))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
