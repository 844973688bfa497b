"""`fabricwatch backup` and `fabricwatch restore`."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from collector.cli.options import Commands
from collector.cli.output import print_json
from collector.model.wording import plural

if TYPE_CHECKING:
    from collector.service.backup.archive import Manifest

log = logging.getLogger(__name__)


def register(commands: Commands) -> None:
    for name, run, job, description in (
        ("backup", _back_up, "save the data directory as one file", "The collector may be running."),
        ("restore", _restore, "put a backup back", "Stop the collector first. What is replaced is set aside."),
    ):
        parser = commands.add_parser(name, help=job, description=f"{job.capitalize()}. {description}")
        parser.add_argument("file", type=Path, metavar="F", help="the backup")
        parser.add_argument("--config", type=Path, metavar="F", help="the collector's config, for its data_dir")
        parser.add_argument("--data-dir", type=Path, metavar="D", help="as for serve (default ./fabricwatch-data)")
        parser.add_argument("--json", action="store_true", help="print one JSON document")
        parser.set_defaults(run=run)


def _back_up(arguments: argparse.Namespace) -> None:
    from collector.service.backup.back_up import back_up

    data_dir = _data_dir(arguments)
    manifest, warnings = back_up(data_dir, arguments.file)
    for warning in warnings:
        log.warning("%s", warning)
    if arguments.json:
        print_json(_summary(arguments.file, data_dir, manifest) | {"warnings": warnings})
    else:
        print(f"Saved {plural(len(manifest.files), 'file')} of {data_dir} in {arguments.file}.")


def _restore(arguments: argparse.Namespace) -> None:
    from collector.service.backup.restore import restore

    data_dir = _data_dir(arguments)
    manifest, set_aside = restore(arguments.file, data_dir)
    places, summary = list(map(str, set_aside)), _summary(arguments.file, data_dir, manifest)
    if arguments.json:
        print_json(summary | {"set_aside": places})
        return
    print(f"Restored {data_dir} as it was at {summary['created_at']}.")
    if places:
        print(f"What it held before is in {' and '.join(places)}. Delete that when you are sure.")


def _data_dir(arguments: argparse.Namespace) -> Path:
    from collector.service.config import load_config

    return load_config(arguments.config, {"data_dir": arguments.data_dir}).data_dir


def _summary(file: Path, data_dir: Path, manifest: "Manifest") -> dict[str, Any]:
    from collector.model.alert import rfc3339

    return {
        "file": str(file),
        "data_dir": str(data_dir),
        "created_at": rfc3339(manifest.created_at),
        "files": len(manifest.files),
        "bytes": sum(manifest.files.values()),
    }
