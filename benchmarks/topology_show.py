"""`topology show` of a large plan as a table, beside the same as JSON."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from collector.cli.output import print_table


def write_plan(path: Path, cables: int) -> None:
    with path.open("w") as file:
        file.write("device,port,peer_device,peer_port,speed_gbps,rack,height,label\n")
        for number in range(cables):
            host, nic = divmod(number, 8)
            ends = f"gpu{host},mlx5_{nic},leaf{host // 32 * 8 + nic},swp{host % 32 + 1}"
            file.write(f"{ends},400,r{host // 4},{host % 4 * 8 + 1},C{number:06}\n")


def cpu_s(*arguments: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "collector", *arguments], stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cables", type=int, default=50_000)
    cables = parser.parse_args().cables
    with tempfile.TemporaryDirectory() as directory:
        write_plan(plan := Path(directory, "plan.csv"), cables)
        as_table, as_json = cpu_s("topology", "show", str(plan)), cpu_s("topology", "show", str(plan), "--json")
    print_table([f"{cables:,} cables", "CPU seconds"], [("table", f"{as_table:.1f}"), ("JSON", f"{as_json:.1f}")])
    print(json.dumps({"table_over_json": round(as_table / as_json, 2)}))


if __name__ == "__main__":
    main()
