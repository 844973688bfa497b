"""Rows per second and peak memory of `fabricwatch analyze` on Parquet, at two lengths of one healthy fabric."""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.synthetic import INTERVAL_S, PORTS_PER_UNIT, RATES, SyntheticFabric
from collector.cli.output import print_table

ROWS_PER_GROUP = 100_000
STEADY = {"admin_up": 1.0, "oper_up": 1.0, "speed_gbps": 400.0}
GAUGES = {"rx_power_dbm": 0.5, "tx_power_dbm": 2.0, "module_temp_c": 50.0}


def write_recording(path: Path, ports: int, samples: int) -> None:
    random = np.random.default_rng(0)
    ends = sorted(map(SyntheticFabric(ports).endpoint, range(ports)))
    devices, names = (pa.array(column) for column in zip(*ends, strict=True))
    phases = random.uniform(0, INTERVAL_S, len(ends))[devices.dictionary_encode().indices.to_numpy()]
    totals = {name: np.zeros(len(ends), np.uint64) for name in RATES}

    def sample(number: int) -> pa.Table:
        for name, rate in RATES.items():
            if rate:
                totals[name] = totals[name] + random.poisson(rate * INTERVAL_S, len(ends)).astype(np.uint64)
        return pa.table(
            {"time": 1.8e9 + number * INTERVAL_S + phases, "device": devices, "port": names}
            | {name: np.full(len(ends), value) for name, value in STEADY.items()}
            | totals
            | {name: random.normal(value, 0.05, len(ends)).round(2) for name, value in GAUGES.items()}
        )

    per_group = max(ROWS_PER_GROUP // len(ends), 1)
    with pq.ParquetWriter(path, sample(0).schema) as writer:
        for first in range(0, samples, per_group):
            writer.write_table(pa.concat_tables(map(sample, range(first, min(first + per_group, samples)))))


def measure(folder: Path, ports: int, samples: int) -> dict[str, float]:
    recording, links, output = folder / "samples.parquet", folder / "links.csv", folder / "alerts.json"
    SyntheticFabric(ports).write_topology(links)
    # A child's peak memory starts from its parent's, so the file is made in another process.
    generator = multiprocessing.get_context("spawn").Process(target=write_recording, args=(recording, ports, samples))
    generator.start()
    generator.join()
    command = [sys.executable, "-m", "collector", "analyze", str(recording), "--topology", str(links), "--json"]
    started = time.perf_counter()
    with output.open("w") as stdout, subprocess.Popen(command, stdout=stdout) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit("analyze failed")
    rows = pq.read_metadata(recording).num_rows
    return {
        "rows": rows,
        "seconds": round(seconds, 1),
        "rows_per_second": round(rows / seconds),
        "rows_per_cpu_second": round(rows / (usage.ru_utime + usage.ru_stime)),
        "peak_rss_mb": round(usage.ru_maxrss / 1024),
        "alerts": len(json.loads(output.read_text())["alerts"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ports", type=int, default=4096, help=f"a multiple of {PORTS_PER_UNIT:,}")
    parser.add_argument("--samples", type=int, default=360, help="of each port; the long file has four times as many")
    arguments = parser.parse_args()
    if arguments.ports <= 0 or arguments.ports % PORTS_PER_UNIT:
        parser.error(f"--ports must be a multiple of {PORTS_PER_UNIT:,}")
    with tempfile.TemporaryDirectory() as folder:
        runs = [measure(Path(folder), arguments.ports, arguments.samples * factor) for factor in (1, 4)]
    print(f"{arguments.ports:,} ports, {len(RATES | STEADY | GAUGES)} values a row, start-up included")
    print_table(list(runs[0]), [[f"{figure:,}" for figure in run.values()] for run in runs])
    print(json.dumps({"runs": runs}))


if __name__ == "__main__":
    main()
