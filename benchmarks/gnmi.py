"""gNMI updates per CPU-second, from the socket to finished reports: `python -m benchmarks.gnmi`.

A target in another process streams a 64-port switch as fast as it is read; only the collector's CPU counts.
gRPC costs by the message, so the figure depends on how many updates a switch packs into one.
"""

import argparse
import asyncio
import json
import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Any

import grpc
import uvloop
from gnmi_pb import gnmi_pb2 as pb  # type: ignore[import-untyped]

from collector.cli.output import print_table
from collector.model.samples import Report
from collector.sources.gnmi.paths import encode_path
from collector.sources.gnmi.settings import GnmiSettings, Target
from collector.sources.gnmi.subscriber import Subscriptions

PORTS, START_NS, INTERVAL_NS = 64, 1_767_225_600 * 10**9, 10 * 10**9
SHAPES = {
    "switch": "a message for each switch",
    "port": "a message for each port and model",
    "json": "SONiC: one JSON document for each switch",
    "leaf": "a message for each leaf",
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
    return (
        [pb.Notification(update=updates)] if shape == "switch" else [pb.Notification(update=[one]) for one in updates]
    )


def _serve(shape: str, pipe: Any) -> None:
    bodies = [pb.SubscribeResponse(update=notification).SerializeToString() for notification in _sample(shape)]

    def subscribe(requests: Iterator[pb.SubscribeRequest], context: Any) -> Iterator[bytes]:
        database = next(requests).subscribe.prefix.target
        yield pb.SubscribeResponse(sync_response=True).SerializeToString()
        if database not in ("", "COUNTERS_DB"):
            next(requests, None)  # until the collector hangs up
            return
        for step in count():
            # Concatenated protobuf messages merge.
            stamp = pb.SubscribeResponse(update=pb.Notification(timestamp=START_NS + step * INTERVAL_NS))
            encoded = stamp.SerializeToString()
            yield from (encoded + body for body in bodies)

    methods: Any = {"Subscribe": grpc.stream_stream_rpc_method_handler(subscribe, pb.SubscribeRequest.FromString)}
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("gnmi.gNMI", methods)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    pipe.send(port)
    server.wait_for_termination(600)


async def _measure(shape: str, port: int, cpu_s: float) -> float:
    """Counts the values that reach reports, after the first samples have resolved the paths."""
    per_sample = PORTS * (len(_SONIC_FIELDS) if shape == "json" else sum(map(len, _LEAVES.values())))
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
    target = Target(name="leaf1", address=f"127.0.0.1:{port}", profile=profile, plaintext=True)
    task = asyncio.create_task(Subscriptions(GnmiSettings(targets=(target,)), submit, lambda: START_NS / 1e9).run())
    async with asyncio.timeout(120):
        await done.wait()
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    return per_sample * (len(marks) - 3) / (marks[-1] - marks[2])


async def _measure_all(cpu_s: float) -> dict[str, int]:
    context, rates = multiprocessing.get_context("spawn"), {}
    for shape in SHAPES:
        ours, theirs = context.Pipe()
        target = context.Process(target=_serve, args=(shape, theirs), daemon=True)
        target.start()
        try:
            rates[shape] = round(await _measure(shape, ours.recv(), cpu_s))
        finally:
            target.kill()
            target.join()
    return rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-seconds", type=float, default=3.0, help="for each shape of stream")
    arguments = parser.parse_args()
    rates = uvloop.run(_measure_all(arguments.cpu_seconds))
    print_table(["Stream", "Updates per CPU-second"], [(SHAPES[shape], f"{rate:,}") for shape, rate in rates.items()])
    print(json.dumps({"updates_per_cpu_s": rates}))


if __name__ == "__main__":
    main()
