"""A simulation as files: a recording of its counters, and its cabling plan."""

import csv
import math
import sys
from pathlib import Path

from rich.console import Console
from rich.progress import track

from collector.topology.graph import Topology
from sim_agents.simulation import Simulation


def write_recording(simulation: Simulation, path: Path, duration_s: float) -> None:
    from collector.sources.recordings.writer import RecordingWriter  # pyarrow is slow to load

    steps = range(math.ceil(duration_s / simulation.interval_s))
    with RecordingWriter(path, simulation.column_names) as writer:
        for _ in track(steps, "Recording", console=Console(stderr=True), disable=not sys.stderr.isatty()):
            writer.write(simulation.step())


def write_topology(topology: Topology, path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file, lineterminator="\n")
        ends = ["device", "port", "peer_device", "peer_port"]
        rows.writerow([*ends, "speed_gbps", "role", "peer_role", "rack", "peer_rack", "domain", "length_m"])
        for link in topology.links:
            a, b = topology.devices[link.a.device], topology.devices[link.b.device]
            speed, length = f"{link.speed_gbps:g}", f"{link.length_m:g}"
            rows.writerow([*link.a, *link.b, speed, a.role, b.role, a.rack, b.rack, link.domain, length])
