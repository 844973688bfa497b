"""The technicians' list."""

import textwrap
from collections.abc import Iterator
from itertools import groupby

from collector.answers.acceptance.judged_cables import JudgedCables
from collector.answers.acceptance.wording import readable_time
from collector.model.document import Document
from collector.model.whereabouts import end_in_words
from collector.parsing.terminal import printable

WORKLIST_COLUMNS = (
    *("rack", "height", "device", "port", "label", "module_serial"),
    *("peer_rack", "peer_height", "peer_device", "peer_port", "peer_label", "peer_module_serial"),
    *("verdict", "action", "reason", "alert_id"),
)
_WIDTH, _INDENT = 80, " " * 15


def worklist_text(cables: list[Document], report: JudgedCables) -> Iterator[str]:
    """`cables` are in walking order."""
    start = "From one dump, judged at" if report.is_of_a_dump else f"{readable_time(report.since)} to"
    yield f"Cables to work on: {len(cables):,}\n{start} {readable_time(report.until)}\n"
    yield "Of all cables: " + ", ".join(f"{count:,} {verdict}" for verdict, count in report.counts.items()) + ".\n"
    for rack, in_rack in groupby(cables, key=lambda cable: cable["rack"]):
        title = f"Rack {printable(rack)}" if rack else "Rack not known"
        yield f"\n{title}\n{'=' * len(title)}\n" + "\n".join(map(_entry, in_rack))


def _entry(cable: Document) -> str:
    serials = (cable["module_serial"], cable["peer_module_serial"])
    lines = {
        "[ ] At": end_in_words(cable),
        "    Far end": end_in_words(cable, "peer_"),
        "    Serials": any(serials) and "{} here, {} there".format(*(each or "unknown" for each in serials)),
        "    Why": cable["reason"],
        "    Do": cable["action"],
    }
    return "".join(_wrapped(title, printable(text)) + "\n" for title, text in lines.items() if text)


def _wrapped(title: str, text: str) -> str:
    first = title.ljust(len(_INDENT))
    return textwrap.fill(
        text, _WIDTH, initial_indent=first, subsequent_indent=_INDENT, break_long_words=False, break_on_hyphens=False
    )
