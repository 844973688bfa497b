"""`fabricwatch coverage`."""

from typing import Any

from collector.cli.client import add_question
from collector.cli.options import Commands
from collector.cli.output import print_table, print_text
from collector.model.wording import some_of

_NAMED = 4
_ALL = 1_000_000


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "coverage",
        help="show what a running collector cannot see",
        description="List the detectors that are blind on some devices, and what they lack. --json names all devices.",
    )
    add_question(parser, lambda client, _: client.json("coverage", limit=_ALL), print_coverage)


def print_coverage(coverage: dict[str, Any]) -> None:
    unreported, reporting = coverage["unreported"], coverage["devices"] - coverage["unreported"]["count"]
    if not reporting:
        print("No device gave any data, so nothing could be seen.")
        return
    print(f"Devices with data: {reporting:,} of {coverage['devices']:,}.")
    if unreported["count"]:
        print_text(f"Without data: {_some(unreported)}.")
    if not coverage["blind"]:
        print("On those, every detector has what it needs.")
        return
    # Detectors that lack one thing on the same devices share a row.
    rows: dict[tuple[str, str], list[str]] = {}
    for spot in coverage["blind"]:
        where = "all of them" if spot["count"] == reporting else _some(spot)
        rows.setdefault((where, spot["lacks"]), []).append(spot["kind"])
    print()
    print_table(("Cannot see", "On", "For lack of"), [(", ".join(kinds), *row) for row, kinds in rows.items()])


def _some(listed: dict[str, Any]) -> str:
    return some_of(listed["devices"], _NAMED, listed["count"])
