"""What polling a large UFM Telemetry endpoint costs, the engine included, beside a read with Python's csv module."""

import argparse
import asyncio
import csv
import json
import tempfile
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.polled import measure_poll, summarize
from collector.engine import Engine
from collector.sources.infiniband.ufm_poller import UfmPoller
from collector.sources.infiniband.ufm_settings import UfmSettings

_INTERVAL_S = 30
_KEYS = "timestamp,Node_GUID,Port_Number,node_description,link_partner_node_guid,link_partner_port_num"
_STATES = {"logical_state": "ACT", "Link_speed_active": "NDR", "Link_width_active": "4x", "Module_Temperature": "58C"}
# Each counter's rise in a second
_COUNTERS = {
    **dict.fromkeys(("Symbol_Errors", "Effective_Errors", "Link_Down", "PortRcvErrors", "PortXmitDiscards"), 0),
    "PortXmitWaitExtended": 1000,
    **dict.fromkeys(("PortXmitDataExtended", "PortRcvDataExtended"), 5_000_000_000),
    **dict.fromkeys(("PortXmitPktsExtended", "PortRcvPktsExtended"), 5_000_000),
    **{f"Raw_Errors_Lane_{lane}": 10 for lane in range(4)},
    **{f"hist{number}": {0: 78_000_000, 1: 40}.get(number, 0) for number in range(16)},
    **{f"unused{number}": 1000 for number in range(40)},
}
_AGE_S = 1_000_000  # of the counters, at the first poll


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def write_reply(path: Path, ports: int, now: float, age_s: int) -> None:
    """Leaves of 64 ports, each cabled to one of a host's eight adapters."""
    cells = ",".join([*_STATES.values(), *(str(rise * age_s) for rise in _COUNTERS.values())])
    with path.open("w") as file:
        print(_KEYS, *_STATES, *_COUNTERS, sep=",", file=file)
        for cable in range(ports // 2):
            leaf, adapter = (hex(1 << 60 | cable // 64), cable % 64 + 1), (hex(1 << 61 | cable), 1)
            for near, description, far in (
                (leaf, f"MF0;leaf{cable // 64}:MQM9700/U1", adapter),
                (adapter, f"gpu{cable // 8} mlx5_{cable % 8}", leaf),
            ):
                print(round(now * 1e6), *near, description, *far, cells, sep=",", file=file)


def plain_read_cpu_s(path: Path) -> float:
    began = time.process_time()
    with path.open() as file:
        for row in csv.reader(file):
            [int(cell) for cell in row if cell.isdigit()]
    return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ports", type=int, default=100_000)
    parser.add_argument("--polls", type=int, default=4, help="after the first")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietHandler, directory=folder)) as server,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = UfmSettings(url=f"http://127.0.0.1:{server.server_port}/reply", interval_s=_INTERVAL_S)
        poller, engine, reply, polls = UfmPoller(settings, "ufm_1"), Engine(), Path(folder) / "reply", []
        start = time.time()
        for elapsed_s in range(0, (1 + arguments.polls) * _INTERVAL_S, _INTERVAL_S):
            write_reply(reply, arguments.ports, start + elapsed_s, _AGE_S + elapsed_s)
            poll = asyncio.run(measure_poll(poller, engine, start + elapsed_s))
            polls.append(poll._replace(baseline_cpu_s=plain_read_cpu_s(reply)))
        server.shutdown()
        figures = {"reply_mb": reply.stat().st_size >> 20, "alerts": len(engine.finish())}
    print(json.dumps(summarize(polls, _INTERVAL_S, "csv module") | figures))


if __name__ == "__main__":
    main()
