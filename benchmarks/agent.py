"""Memory and CPU of the host agent on a made-up GPU node: `python -m benchmarks.agent`.

The node has RoCE NICs and GPUs behind PCIe switches in a temporary sysfs tree, 3,000 processes, a kernel log, an
`ethtool` that prints as many lines as mlx5 does with 63 queues, and 144 NVLinks behind a stand-in for NVML.
The other programs that the agent runs are scripts too. What real drivers and tools spend is not in the figure.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import grpc

from collector.wire import telemetry_pb2 as pb

GPUS, LINKS = 8, 18
_GIDS, _PROCESSES = 256, 3000
_PROGRAMS = ("ethtool", "ip", "dcb", "lldpctl", "systemctl")
_COUNTERS = ("symbol_error", "port_rcv_errors", "link_downed", "port_xmit_discards", "port_xmit_wait")
_TRAFFIC = ("port_rcv_data", "port_xmit_data", "port_rcv_packets", "port_xmit_packets")
_TRANSPORT = ("np_cnp_sent", "rp_cnp_handled", "rp_cnp_ignored", "out_of_sequence", "packet_seq_err")


def _rdma_port(nic: int) -> dict[str, str]:
    port = {"link_layer": "Ethernet", "state": "4: ACTIVE", "phys_state": "5: LinkUp", "rate": "400 Gb/sec"}
    port |= {f"counters/{name}": "1" for name in (*_COUNTERS, *_TRAFFIC)}
    port |= {f"hw_counters/{name}": "1" for name in _TRANSPORT}
    port |= {f"gids/{index}": ":".join(["0000"] * 8) for index in range(_GIDS)}
    for index, gid in enumerate(("fe80::1", "fe80::1", f"::ffff:10.{nic}.0.1", f"::ffff:10.{nic}.0.1")):
        port |= {f"gids/{index}": gid, f"gid_attrs/types/{index}": f"RoCE v{1 + index % 2}"}
        port[f"gid_attrs/ndevs/{index}"] = f"eth{nic}"
    return port


def _pci_function(address: str, vendor: str, kind: str) -> dict[str, str]:
    function = {"uevent": f"DRIVER=mlx5_core\nPCI_SLOT_NAME={address}", "vendor": vendor, "class": kind}
    function |= {f"{which}_link_speed": "32.0 GT/s PCIe" for which in ("current", "max")}
    function |= {f"{which}_link_width": "16" for which in ("current", "max")}
    counts = "BadTLP 0\n" * 16 + "TOTAL_ERR_COR 0"
    return function | {f"aer_dev_{name}": counts for name in ("correctable", "nonfatal", "fatal")}


def _programs(root: Path, nics: int) -> dict[str, str]:
    """Each prints the file that is named for its first argument."""
    names = [f"{way}{queue}_counter_{index}" for way in ("rx", "tx") for queue in range(63) for index in range(25)]
    names += [f"rx_other_{index}" for index in range(250)] + ["rx_bytes_phy", "tx_bytes_phy", "rx_corrected_bits_phy"]
    names += [f"{way}_prio3_pause{suffix}" for way in ("rx", "tx") for suffix in ("", "_duration")]
    fec = "FEC parameters for eth0:\nActive FEC encoding: RS\nStatistics:\n  uncorrectable_blocks: 0\n"
    outputs = {
        "-S": "NIC statistics:\n" + "".join(f"     {name}: 123456789012\n" for name in names),
        "-I": fec,
        "--show-fec": fec,
        "-m": "Identifier : 0x19\nModule temperature : 50.00 degrees C\n",
        "-a": "Pause parameters for eth0:\nAutonegotiate:\toff\nRX:\t\toff\nTX:\t\toff\n",
        **{f"eth{nic}": f"Settings for eth{nic}:\n\tSpeed: 400000Mb/s\n\tLanes: 4\n" for nic in range(nics)},
        "pfc": "prio-pfc 0:off 1:off 2:off 3:on 4:off 5:off 6:off 7:off\n",
        "-N": "dscp-prio " + " ".join(f"{dscp}:{dscp // 8}" for dscp in range(64)),
        "-j": "[]",
        "-f": '{"lldp": {"interface": []}}',
        "show": "active",
    }
    return outputs | dict.fromkeys(_PROGRAMS, f'#!/bin/sh\nexec cat "{root}/bin/$1"\n')


def _build_node(root: Path, nics: int) -> None:
    folders, links = {"bin": _programs(root, nics)}, dict[str, str]()
    for slot in range(nics + GPUS):
        path = "sys/devices/pci0000:00"
        for depth in range(4):  # a root port, the two sides of a switch, and the device
            path += "/" + (address := f"0000:{4 * slot + depth:02x}:00.0")
            kind = ("0x1000", "0x0604") if depth < 3 else ("0x15b3", "0x0200") if slot < nics else ("0x10de", "0x0302")
            folders[path], links[f"sys/bus/pci/devices/{address}"] = _pci_function(address, *kind), path
        if slot < nics:
            adapter, netdev = f"sys/class/infiniband/mlx5_{slot}", f"sys/class/net/eth{slot}"
            folders[f"{adapter}/ports/1"] = _rdma_port(slot)
            folders[netdev] = {"flags": "0x1003", "operstate": "up", "speed": "400000", "carrier_down_count": "1"}
            links |= {f"{adapter}/device": path, f"{netdev}/device": path}
    folders |= {f"proc/{pid}": {"stat": f"{pid} (kworker/{pid}:0) I 2"} for pid in range(1, _PROCESSES)}
    folders["dev"] = {"kmsg": "".join(f"6,{line},{line},-;a line of no interest\n" for line in range(5000))}
    for folder, files in folders.items():
        for name, text in files.items():
            (root / folder / name).parent.mkdir(parents=True, exist_ok=True)
            (root / folder / name).write_text(text)
    (root / "sys/bus/pci/devices").mkdir(parents=True)
    for link, target in links.items():
        (root / link).symlink_to(root / target)
    for program in _PROGRAMS:
        (root / "bin" / program).chmod(0o755)


def _nvml_stand_in() -> Any:
    """pynvml itself, so that its memory counts, answering every field as NVLink 5 would."""
    import pynvml

    answer = SimpleNamespace(nvmlReturn=0, valueType=3, value=SimpleNamespace(ullVal=50_000))
    return SimpleNamespace(
        **vars(pynvml)
        | {
            "NVML_NVLINK_MAX_LINKS": LINKS,
            "nvmlInit": lambda: None,
            "nvmlSystemGetDriverVersion": lambda: "570.1",
            "nvmlDeviceGetName": lambda handle: "NVIDIA B200",
            "nvmlDeviceGetMigMode": lambda handle: (0, 0),
            "nvmlDeviceGetGpuFabricInfoV": lambda handle, info: None,
            "nvmlDeviceGetCount": lambda: GPUS,
            "nvmlDeviceGetHandleByIndex": lambda gpu: gpu,
            "nvmlDeviceGetNvLinkState": lambda handle, link: 1,
            "nvmlDeviceGetFieldValues": lambda handle, fields: [answer] * len(fields),
        }
    )


def _be_agent(root: Path, address: str, interval_s: float) -> None:
    from collector.cli.main import build_parser
    from collector.model.samples import Declaration
    from collector.sources.common.programs import Tools
    from collector.sources.hosts.agent import run_agent
    from collector.sources.hosts.facts import HostFacts, kernel_log_beside
    from collector.sources.hosts.nvlink import Nvml
    from collector.sources.hosts.sources import Host
    from collector.wire.client import StreamingClient

    build_parser()  # the command's own imports count too
    host = Host(root / "sys", Tools(str(root / "bin")), Nvml(_nvml_stand_in()))
    facts = HostFacts(kernel_log_beside(root / "sys", "boot"))
    asyncio.run(run_agent(Declaration("gpu1", (), (), interval_s), host, StreamingClient([address]), facts=facts))


def _measure(root: Path, interval_s: float, samples: int) -> dict[str, float]:
    import psutil

    marks: list[tuple[float, float, float, int]] = []

    def stream(requests: Iterator[pb.StreamRequest], context: Any) -> Iterator[bytes]:
        context.send_initial_metadata(())
        for request in requests:
            if request.HasField("report"):
                times = agent.cpu_times()
                own, tools = times.user + times.system, times.children_user + times.children_system
                marks.append((time.monotonic(), own, tools, agent.memory_info().rss))
                yield pb.StreamResponse(acknowledged_sequence=request.report.sequence).SerializeToString()

    methods: Any = {"Stream": grpc.stream_stream_rpc_method_handler(stream, pb.StreamRequest.FromString)}
    handler = grpc.method_handlers_generic_handler("fabricwatch.v1.TelemetryService", methods)
    server = grpc.server(ThreadPoolExecutor(2), [handler])
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    command = [
        sys.executable,
        "-m",
        "benchmarks.agent",
        "--interval",
        str(interval_s),
        "--be-agent",
        str(root),
        address,
    ]
    with subprocess.Popen(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}) as process:
        agent = psutil.Process(process.pid)
        server.start()
        deadline = time.monotonic() + 60 + interval_s * (samples + 2)
        while len(marks) < samples + 2 and time.monotonic() < deadline and process.poll() is None:
            time.sleep(0.2)
        process.terminate()
    server.stop(None)
    if len(marks) < samples + 2:
        raise SystemExit(f"the agent sent only {len(marks)} reports")
    seconds, own, tools = (marks[-1][index] - marks[1][index] for index in range(3))
    return {
        "rss_mb": round(max(mark[3] for mark in marks) / 1e6, 1),
        "cpu_percent": round(100 * own / seconds, 2),
        "cpu_percent_with_tools": round(100 * (own + tools) / seconds, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interval", type=float, default=10.0)
    parser.add_argument("--adapters", type=int, default=10)
    parser.add_argument("--samples", type=int, default=6)
    parser.add_argument("--be-agent", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.be_agent:
        _be_agent(Path(arguments.be_agent[0]), arguments.be_agent[1], arguments.interval)
        return
    from collector.cli.output import print_table

    with tempfile.TemporaryDirectory() as folder:
        _build_node(Path(folder), arguments.adapters)
        figures = _measure(Path(folder), arguments.interval, arguments.samples)
    print_table(["Figure", "Value"], figures.items())
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
