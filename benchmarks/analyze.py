"""`fabricwatch analyze` on two kinds of recording, each in a new process.

Parquet of a healthy fabric, at two lengths, shows rows a second and that memory is flat. A long CSV of few ports shows
the fixed cost of each step, against pandas reading the same file and doing nothing with it.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.synthetic import INTERVAL_S, PORTS_PER_UNIT, RATES, SyntheticFabric
from collector.cli.output import print_table

ROWS_PER_GROUP = 100_000
STEADY = {"admin_up": 1.0, "oper_up": 1.0, "speed_gbps": 400.0}
GAUGES = {"rx_power_dbm": 0.5, "tx_power_dbm": 2.0, "module_temp_c": 50.0}
NARROW_PORTS, NARROW_INTERVAL_S = 2, 3
CHECKOUT = Path(__file__).parent.parent


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_rss_mb: float
    output: str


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


def write_narrow_recording(path: Path, samples: int) -> None:
    """Transponders that give only a BER. One of them is bad for the middle third of the time."""
    ber = 1e-7 * np.random.default_rng(0).lognormal(0, 0.1, (samples, NARROW_PORTS))
    ber[samples // 3 : 2 * samples // 3, 0] *= 1000
    table = {
        "time": 1_800_000_000 + NARROW_INTERVAL_S * np.arange(samples).repeat(NARROW_PORTS),
        "device": [f"transponder{number}" for number in range(NARROW_PORTS)] * samples,
        "pre_fec_ber": ber.ravel(),
    }
    with pa.output_stream(str(path), compression="gzip") as file:
        pyarrow.csv.write_csv(pa.table(table), file)


def run_python(arguments: list[str], checkout: Path = CHECKOUT) -> Cost:
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as stdout:
        with subprocess.Popen([sys.executable, *arguments], stdout=stdout, cwd=checkout) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            sys.exit(f"python {' '.join(arguments)} failed")
        stdout.seek(0)
        return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, stdout.read())


def analyze(arguments: list[str], checkout: Path) -> tuple[Cost, int]:
    """Its cost, and the number of alerts."""
    cost = run_python(["-m", "collector", "analyze", *arguments, "--json"], checkout)
    return cost, len(json.loads(cost.output)["alerts"])


def measure_wide(folder: Path, ports: int, samples: int, checkouts: dict[str, Path]) -> Iterator[dict[str, Any]]:
    recording, links = folder / "samples.parquet", folder / "links.csv"
    SyntheticFabric(ports).write_topology(links)
    # A child's peak memory starts from its parent's, so the file is made in another process.
    generator = multiprocessing.get_context("spawn").Process(target=write_recording, args=(recording, ports, samples))
    generator.start()
    generator.join()
    rows = pq.read_metadata(recording).num_rows
    for name, checkout in checkouts.items():
        cost, alerts = analyze([str(recording), "--topology", str(links)], checkout)
        yield {
            "code": name,
            "rows": rows,
            "seconds": round(cost.seconds, 1),
            "rows_per_second": round(rows / cost.seconds),
            "rows_per_cpu_second": round(rows / cost.cpu_seconds),
            "peak_rss_mb": round(cost.peak_rss_mb),
            "alerts": alerts,
        }


def measure_narrow(folder: Path, samples: int, checkouts: dict[str, Path]) -> Iterator[dict[str, Any]]:
    recording = folder / "narrow.csv.gz"
    write_narrow_recording(recording, samples)
    read = ["-c", "import sys, pandas; pandas.read_csv(sys.argv[1])", str(recording)]
    pandas_s = median(run_python(read).cpu_seconds for _ in range(3))
    for name, checkout in checkouts.items():
        cost, alerts = analyze([str(recording)], checkout)
        yield {
            "code": name,
            "cpu_seconds": round(cost.cpu_seconds, 2),
            "pandas_cpu_seconds": round(pandas_s, 2),
            "times_pandas": round(cost.cpu_seconds / pandas_s, 1),
            "alerts": alerts,
        }


def show(title: str, runs: list[dict[str, Any]]) -> None:
    print(f"{title}, start-up included")
    cells = [[figure if isinstance(figure, str) else f"{figure:,}" for figure in run.values()] for run in runs]
    print_table(list(runs[0]), cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ports", type=int, default=4096, help=f"a multiple of {PORTS_PER_UNIT:,}")
    parser.add_argument("--samples", type=int, default=360, help="of each port; the long file has four times as many")
    parser.add_argument("--narrow-samples", type=int, default=9000, help="of each port of the CSV")
    parser.add_argument("--against", type=Path, metavar="DIR", help="another checkout, to run on the same files")
    arguments = parser.parse_args()
    if arguments.ports <= 0 or arguments.ports % PORTS_PER_UNIT:
        parser.error(f"--ports must be a multiple of {PORTS_PER_UNIT:,}")
    if arguments.against and not (arguments.against / "collector").is_dir():
        parser.error(f"{arguments.against} is not a checkout")
    checkouts = {"this": CHECKOUT} | ({"other": arguments.against} if arguments.against else {})
    with tempfile.TemporaryDirectory() as folder:
        runs = [
            run
            for factor in (1, 4)
            for run in measure_wide(Path(folder), arguments.ports, arguments.samples * factor, checkouts)
        ]
        narrow = list(measure_narrow(Path(folder), arguments.narrow_samples, checkouts))
    show(f"Parquet of {arguments.ports:,} ports, {len(RATES | STEADY | GAUGES)} values a row", runs)
    show(f"CSV of {NARROW_PORTS} ports, {arguments.narrow_samples:,} samples of each", narrow)
    print(json.dumps({"runs": runs, "narrow": narrow}))


if __name__ == "__main__":
    main()
