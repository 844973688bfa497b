"""gNMI updates per CPU-second, from the socket to finished reports: `python -m benchmarks.gnmi`.

A target in another process streams a 64-port switch over TLS as fast as it can; only the reader's CPU counts.
The baseline reads the same stream with `grpc.aio`, and decodes nothing.
"""

import argparse
import asyncio
import json
import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from typing import Any

import grpc
import trustme
import uvloop
from gnmi_pb import gnmi_pb2 as pb  # type: ignore[import-untyped]

from collector.cli.output import print_table
from collector.model.samples import Report
from collector.sources.gnmi.messages import SUBSCRIBE_METHOD
from collector.sources.gnmi.paths import encode_path
from collector.sources.gnmi.settings import GnmiSettings, Target, TargetTls
from collector.sources.gnmi.subscriber import Subscriptions

PORTS, START_NS, INTERVAL_NS = 64, 1_767_225_600 * 10**9, 10 * 10**9
SHAPES = {
    "switch": "a message for each switch",
    "port": "a message for each port and model",
    "json": "SONiC: one JSON document for each switch",
    "leaf": "a message for each leaf",
    "json-leaf": "a message for each leaf, with its value in JSON",
}
_WAYS = ("in", "out")
_COUNTERS = ("octets", "pkts", "discards", "unicast-pkts", "multicast-pkts", "broadcast-pkts")
# Only leaves that the profile knows: one that it ignores costs less.
_LEAVES = {
    "/interfaces/interface[name={}]": [
        *(f"state/counters/{way}-{name}" for way in _WAYS for name in _COUNTERS),
        "state/counters/carrier-down-transitions",
        "ethernet/state/counters/in-fcs-errors",
        *(f"phy/state/{name}" for name in ("received-bits", "symbol-errors")),
        *(f"phy/fec/state/{name}" for name in ("corrected-bits", "rs-fec-uncorrectable-blocks")),
        *(f"phy/channels/channel[id={lane}]/state/raw-errors" for lane in range(1, 9)),
        *(f"phy/histograms/state/rs-num-corr-err[upper-boundary={top}]/count" for top in range(16)),
    ],
    "/qos/interfaces/interface[interface-id={}]": [
        f"switch-priority[priority={priority}]/state/{name.format(way)}"
        for priority in range(8)
        for way in _WAYS
        for name in ("counters/{}-pause-pkts", "{}-pause-duration")
    ]
    + [f"output/queues/queue[name={queue}]/state/ecn-marked-pkts" for queue in range(8)],
}
_SONIC_FIELDS = [
    *(f"SAI_PORT_STAT_IF_{way}_{name}" for way in ("IN", "OUT") for name in ("OCTETS", "UCAST_PKTS", "DISCARDS")),
    *(f"SAI_PORT_STAT_IF_IN_FEC_CODEWORD_ERRORS_S{size}" for size in range(16)),
    *(f"SAI_PORT_STAT_PFC_{priority}_{way}_PKTS" for priority in range(8) for way in ("RX", "TX")),
]


def _update(path: str, value: int) -> pb.Update:
    return pb.Update(path=encode_path(path), val=pb.TypedValue(uint_val=value))


def _sample(shape: str) -> list[pb.Notification]:
    """Every other counter is zero, as most error counters are."""
    if shape == "json":
        row = {name: str(10**12 * (index % 2)) for index, name in enumerate(_SONIC_FIELDS)}
        value = pb.TypedValue(json_ietf_val=json.dumps({f"Ethernet{8 * port}": row for port in range(PORTS)}).encode())
        return [pb.Notification(update=[pb.Update(path=encode_path("COUNTERS/Ethernet*"), val=value)])]
    groups = [
        (prefix.format(f"swp{port}"), [(leaf, 10**12 * (index % 2)) for index, leaf in enumerate(leaves)])
        for port in range(PORTS)
        for prefix, leaves in _LEAVES.items()
    ]
    if shape == "port":
        return [
            pb.Notification(prefix=encode_path(prefix), update=[_update(*leaf) for leaf in leaves])
            for prefix, leaves in groups
        ]
    updates = [_update(f"{prefix}/{leaf}", value) for prefix, leaves in groups for leaf, value in leaves]
    if shape == "json-leaf":
        for update in updates:
            update.val.json_ietf_val = b'"%d"' % update.val.uint_val
    return (
        [pb.Notification(update=updates)] if shape == "switch" else [pb.Notification(update=[one]) for one in updates]
    )


def _serve(shape: str, key: bytes, certificate: bytes, pipe: Any) -> None:
    bodies = [pb.SubscribeResponse(update=notification).SerializeToString() for notification in _sample(shape)]

    def subscribe(requests: Iterator[pb.SubscribeRequest], context: Any) -> Iterator[bytes]:
        database = next(requests).subscribe.prefix.target
        yield pb.SubscribeResponse(sync_response=True).SerializeToString()
        if database not in ("", "COUNTERS_DB"):
            next(requests, None)  # until the collector hangs up
            return
        for step in count():
            for index, body in enumerate(bodies):
                stamp = pb.Notification(timestamp=START_NS + step * INTERVAL_NS + 1000 * index)
                yield pb.SubscribeResponse(update=stamp).SerializeToString() + body  # joined messages merge

    methods: Any = {"Subscribe": grpc.stream_stream_rpc_method_handler(subscribe, pb.SubscribeRequest.FromString)}
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("gnmi.gNMI", methods)])
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([(key, certificate)]))
    server.start()
    pipe.send(port)
    server.wait_for_termination(600)


def _updates_per_sample(shape: str) -> int:
    return PORTS * (len(_SONIC_FIELDS) if shape == "json" else sum(map(len, _LEAVES.values())))


async def _measure_bare_loop(shape: str, address: str, ca: Path, cpu_s: float) -> float:
    per_message = _updates_per_sample(shape) / len(_sample(shape))
    async with grpc.aio.secure_channel(address, grpc.ssl_channel_credentials(ca.read_bytes())) as channel:
        call: Any = channel.stream_stream(SUBSCRIBE_METHOD)()
        await call.write(b"")
        await call.initial_metadata()
        began, messages = time.process_time(), 0
        async for _ in call:
            messages += 1
            if not messages % 64 and time.process_time() - began >= cpu_s:
                break
        return per_message * messages / (time.process_time() - began)


async def _measure(shape: str, address: str, ca: Path, cpu_s: float) -> float:
    """Counts the values that reach reports, after the first samples have resolved the paths."""
    marks: list[float] = []
    done = asyncio.Event()

    async def submit(report: Report) -> None:
        if len(report.declaration.ports) == PORTS and (not marks or report.time > last[0]):
            marks.append(time.process_time())
            last[0] = report.time
        if len(marks) > 3 and marks[-1] - marks[2] >= cpu_s:
            done.set()

    last = [0.0]
    profile = "sonic" if shape == "json" else "cumulus"
    target = Target(name="leaf1", address=address, profile=profile, tls=TargetTls(ca=ca))
    task = asyncio.create_task(Subscriptions(GnmiSettings(targets=(target,)), submit, lambda: START_NS / 1e9).run())
    async with asyncio.timeout(500):
        await done.wait()
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    return _updates_per_sample(shape) * (len(marks) - 3) / (marks[-1] - marks[2])


async def _measure_both(shape: str, cpu_s: float, folder: Path) -> tuple[int, int]:
    """The collector's rate, and the bare loop's."""
    authority, ca = trustme.CA(), folder / "ca.pem"
    authority.cert_pem.write_to_path(ca)
    issued = authority.issue_cert("127.0.0.1")
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    arguments = (shape, issued.private_key_pem.bytes(), issued.cert_chain_pems[0].bytes(), theirs)
    target = context.Process(target=_serve, args=arguments, daemon=True)
    target.start()
    try:
        address = f"127.0.0.1:{ours.recv()}"
        rate = await _measure(shape, address, ca, cpu_s)
        return round(rate), round(await _measure_bare_loop(shape, address, ca, cpu_s))
    finally:
        target.kill()
        target.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-seconds", type=float, default=1.0, help="for each reader and shape of stream")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    arguments = parser.parse_args()
    rates, bare = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        for shape in arguments.shapes:
            rates[shape], bare[shape] = uvloop.run(_measure_both(shape, arguments.cpu_seconds, Path(folder)))
    print_table(
        ["Stream", "Updates per CPU-second", "Bare grpc.aio loop", "Ratio"],
        [
            (SHAPES[shape], f"{rate:,}", f"{bare[shape]:,}", f"{rate / bare[shape]:.2f}")
            for shape, rate in rates.items()
        ],
    )
    print(json.dumps({"updates_per_cpu_s": rates, "bare_loop_updates_per_cpu_s": bare}))


if __name__ == "__main__":
    main()
