"""`fabricwatch serve`."""

import argparse
import signal
from pathlib import Path

from collector.cli.options import Commands
from collector.model.address import DEFAULT_GRPC, DEFAULT_HTTP
from collector.model.errors import InputError


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "serve", help="run the collector", description="Run the collector until SIGTERM. SIGHUP reloads its config."
    )
    parser.add_argument("--config", type=Path, metavar="F", help="a YAML file; none is needed")
    parser.add_argument("--grpc", metavar="H:P", help=f"where agents connect (default {DEFAULT_GRPC})")
    parser.add_argument("--http", metavar="H:P", help=f"the API, metrics and web page (default {DEFAULT_HTTP})")
    parser.add_argument("--data-dir", type=Path, metavar="D", help="alerts and baselines (default ./fabricwatch-data)")
    parser.add_argument("--topology", type=Path, metavar="F", action="append", help="a cabling plan; may be repeated")
    parser.add_argument("--prometheus", metavar="URL", action="append", help="read the exporters in this Prometheus")
    parser.add_argument("--ufm", metavar="URL", action="append", help="poll this UFM Telemetry endpoint")
    parser.add_argument(
        "--insecure", action="store_true", default=None, help="listen beyond loopback without credentials"
    )
    parser.add_argument(
        "--check", action="store_true", help="only check the config and the files that it names; safe beside a daemon"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if not arguments.check:  # it would end a daemon that is still starting, so it waits for its handler
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    import uvloop

    from collector.daemon.prepared import check
    from collector.daemon.process import prepare_process, serve_until_stopped
    from collector.daemon.wiring import Daemon
    from collector.service.config import Config, load_config

    flags = {name: getattr(arguments, name) for name in ("data_dir", "topology", "prometheus", "ufm", "insecure")}
    flags |= {"grpc": {"listen": arguments.grpc}, "http": {"listen": arguments.http}}
    config = load_config(arguments.config, flags)

    def read_again() -> Config:
        """An empty file is valid, but more likely cut short than meant to remove every target and receiver."""
        fresh = load_config(arguments.config, flags)
        if arguments.config and fresh != config and not arguments.config.read_bytes().strip():
            raise InputError(f"{arguments.config} is empty")
        return fresh

    if arguments.check:
        print(check(config))
        return
    prepare_process(config.log_level)
    uvloop.run(serve_until_stopped(Daemon(config, read_config=read_again)))
