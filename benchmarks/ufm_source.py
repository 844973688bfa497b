"""What `serve` costs with a large UFM Telemetry endpoint, beside a plain read of each reply with Python's csv."""

import argparse
import csv
import json
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from benchmarks.polled import INTERVAL_S, measure_serve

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


class _Endpoint(HTTPServer):
    """Each request gets a new sample, which the baseline then reads too."""

    def __init__(self, ports: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.ports, self.cleared_at, self.plain_read_cpu_s = ports, time.time() - 1_000_000, 0.0


class _Handler(BaseHTTPRequestHandler):
    server: _Endpoint

    def do_GET(self) -> None:
        now = time.time()
        lines = list(_lines(self.server.ports, now, now - self.server.cleared_at))
        body = "".join(lines).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with suppress(ConnectionError):  # the run may end in the middle of a poll
            self.wfile.write(body)
        began = time.thread_time()
        for row in csv.reader(lines):
            [int(cell) for cell in row if cell.isdigit()]
        self.server.plain_read_cpu_s += time.thread_time() - began

    def log_message(self, *_: object) -> None:
        pass


def _lines(ports: int, now: float, age_s: float) -> Iterator[str]:
    """Leaves of 64 ports, each cabled to one of a host's eight adapters."""
    yield ",".join([_KEYS, *_STATES, *_COUNTERS]) + "\n"
    cells = ",".join([*_STATES.values(), *(str(int(rise * age_s)) for rise in _COUNTERS.values())])
    for cable in range(ports // 2):
        leaf, adapter = f"{1 << 60 | cable // 64:#x},{cable % 64 + 1}", f"{1 << 61 | cable:#x},1"
        yield f"{now * 1e6:.0f},{leaf},MF0;leaf{cable // 64}:MQM9700/U1,{adapter},{cells}\n"
        yield f"{now * 1e6:.0f},{adapter},gpu{cable // 8} mlx5_{cable % 8},{leaf},{cells}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ports", type=int, default=100_000)
    parser.add_argument("--intervals", type=int, default=4)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, _Endpoint(arguments.ports) as endpoint:
        threading.Thread(target=endpoint.serve_forever, daemon=True).start()
        source = {"ufm": [{"url": f"http://127.0.0.1:{endpoint.server_port}", "interval_s": INTERVAL_S}]}
        figures = measure_serve(
            Path(folder), source, arguments.ports, arguments.intervals, lambda: endpoint.plain_read_cpu_s
        )
        endpoint.shutdown()
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
