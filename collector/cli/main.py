"""The `fabricwatch` program."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import entry_points, version

from collector.daemon.allocator import tune_allocator
from collector.model.errors import InputError

_COMMANDS = (
    *("serve", "analyze", "agent", "sweep", "inspect", "topology"),
    *("alerts", "report", "check", "port", "job", "repairs", "coverage", "backup"),
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fabricwatch", description="Telemetry for GPU-cluster networks: one alert per physical fault."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('fabricwatch')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for plugin in entry_points(group="fabricwatch.commands"):
        plugin.load()(commands)
    for name in _COMMANDS:
        import_module(f"collector.cli.{name}").register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    # The matrices here are small; a pool of spinning BLAS threads would only cost CPU and memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    tune_allocator()
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(message)s")
    try:
        return int(arguments.run(arguments) or 0)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (InputError, OSError) as error:
        print(f"fabricwatch: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
