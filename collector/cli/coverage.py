"""`fabricwatch coverage`."""

import shutil
import sys
from typing import Any

from collector.cli.client import add_question
from collector.cli.options import Commands
from collector.cli.output import print_text
from collector.model.gap_remedies import ignored_in_words
from collector.model.wording import some_of
from collector.parsing.terminal import indented

_NAMED, _WIDEST = 4, 100
_ALL = 1_000_000


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "coverage",
        help="show what a running collector cannot see",
        description="List the gaps in what it sees, the gravest first, and what closes each. --json names all devices.",
    )
    add_question(parser, lambda client, _: client.json("coverage", limit=_ALL), print_coverage)


def print_coverage(coverage: dict[str, Any]) -> None:
    wanted = coverage["devices"] - sum(each["count"] for each in coverage["ignored"])
    reporting = wanted - coverage["unreported"]["count"]
    if reporting:
        print(f"Devices with data: {reporting:,} of {wanted:,}.")
    else:
        print(f"No device{' that is not ignored' * bool(coverage['ignored'])} gave any data, so nothing could be seen.")
    for each in coverage["ignored"]:
        _print_wrapped(ignored_in_words(each), "")
    if reporting and not coverage["gaps"]:
        print("On those with data, every detector has what it needs.")
    for number, gap in enumerate(coverage["gaps"], 1):
        margin = " " * len(f"{number}. ")
        print()
        _print_wrapped(f"{gap['remedy']}: {_some(gap)}", f"{number}. ")
        for hidden in gap["hides"]:
            _print_wrapped(_in_words(hidden, gap["count"]), f"{margin}- ")
        _print_wrapped(f"{gap['action']} See {gap['manual']}.", margin)


def _in_words(hidden: dict[str, Any], devices: int) -> str:
    if not hidden["kinds"]:
        return "They send nothing, which hides every fault that their neighbours cannot see."
    kinds = "part of " * hidden["is_partial"] + ", ".join(hidden["kinds"])
    where = "" if hidden["count"] == devices else f" on {_some(hidden)}"
    return f"Hides {kinds}{where}, for lack of {hidden['lacks']}."


def _print_wrapped(text: str, start: str) -> None:
    """A pipe has no width; folding there would only break grep."""
    width = min(shutil.get_terminal_size().columns, _WIDEST) if sys.stdout.isatty() else sys.maxsize
    print_text(indented(text, start, width))


def _some(listed: dict[str, Any]) -> str:
    return some_of(listed["devices"], _NAMED, listed["count"])
