"""Tables and JSON on standard output."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import zip_longest

from collector.parsing.terminal import printable

_GAP = "   "


def print_text(text: str) -> None:
    print(printable(text))


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Laid out here, since rich's own tables take milliseconds for each row."""
    from rich.console import Console

    console = Console()
    head = list(map(_text, headers))
    body = [list(map(_text, row)) for row in rows]
    widths = [max(map(_width, set(column))) for column in zip_longest(head, *body, fillvalue="")]
    if sys.stdout.isatty():  # a pipe has no width; folding there would only break grep
        widths = _narrowed(widths, console.width - len(_GAP) * (len(widths) - 1))
    for line in _lines(head, widths):
        console.out(line, style="bold", highlight=False)
    rule = "-" if console.options.ascii_only else "─"
    print(rule * (sum(widths) + len(_GAP) * (len(widths) - 1)))
    sys.stdout.writelines(line + "\n" for row in body for line in _lines(row, widths))


def _text(cell: object) -> str:
    text = "" if cell is None else str(cell)
    return text if text.isprintable() else printable(text)


def _width(text: str) -> int:
    if text.isascii() and "\n" not in text:
        return len(text)
    from rich.cells import cell_len

    return max(map(cell_len, text.split("\n")))


def _narrowed(widths: list[int], room: int) -> list[int]:
    """The widest columns give way first. Two cells hold any character."""
    most = min(max(widths), max(room, 2))
    while most > 2 and sum(min(width, most) for width in widths) > room:
        most -= 1
    return [min(width, most) for width in widths]


def _lines(row: list[str], widths: list[int]) -> Iterator[str]:
    cells = list(map(_padded_lines, row, widths))
    if sum(map(len, cells)) == len(cells):
        yield _GAP.join([lines[0] for lines in cells]).rstrip()
        return
    for parts in zip_longest(*cells, fillvalue=""):
        yield _GAP.join(part or " " * width for part, width in zip(parts, widths, strict=False)).rstrip()


@lru_cache(maxsize=4096)
def _padded_lines(text: str, width: int) -> list[str]:
    lines = text.split("\n")
    if _width(text) > width:
        from rich import get_console
        from rich.text import Text

        lines = [line.plain.rstrip() for line in Text(text).wrap(get_console(), width, overflow="fold")]
    return [line + " " * (width - _width(line)) for line in lines]
