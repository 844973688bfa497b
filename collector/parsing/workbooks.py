"""An Excel workbook's sheets as lines of CSV, so that one reader serves both."""

import warnings
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import IO, NamedTuple

from collector.model.errors import InputError

MAX_UNPACKED_BYTES = 64 << 20
MAX_ROWS, MAX_SHEETS, MAX_COLUMNS = 1 << 20, 256, 128
_ZIP, _OLD_OR_LOCKED = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


class Sheet(NamedTuple):
    title: str
    lines: list[str]  # one for each row
    is_hidden: bool


def is_workbook(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(4)
    if start == _OLD_OR_LOCKED:
        raise InputError(f"{path}: an .xls workbook, or one with a password; save it as a plain .xlsx")
    return start == _ZIP


def read_sheets(path: Path) -> list[Sheet]:
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # they are about styles and drawings
        try:
            return _sheets(file)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except Exception as error:  # openpyxl passes on whatever a damaged part makes its parsers raise
            raise InputError(f"{path}: not an .xlsx workbook, or a damaged one: {str(error)[:100]}") from None


def _sheets(file: IO[bytes]) -> list[Sheet]:
    from zipfile import ZipFile

    from openpyxl import load_workbook

    with ZipFile(file) as archive:
        # zipfile unpacks no more of a part than it declares.
        _check(sum(part.file_size for part in archive.infolist()), MAX_UNPACKED_BYTES, "bytes when unpacked")
    sheets, rows, characters = [], 0, 0
    with closing(load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book:
        _check(len(book.worksheets), MAX_SHEETS, "sheets")
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs state a size that is too small
            lines = []
            for row in sheet.iter_rows(values_only=True):
                lines.append(_line(row[:MAX_COLUMNS]))
                # A small file can skip to any row, and repeat one long text in every cell.
                _check(rows := rows + 1, MAX_ROWS, "rows")
                _check(characters := characters + len(lines[-1]) + len(row), MAX_UNPACKED_BYTES, "characters")
            sheets.append(Sheet(sheet.title, lines, sheet.sheet_state != "visible"))
    return sheets


def _line(row: Iterable[object]) -> str:
    texts = ("" if cell is None else str(cell).removesuffix(".0" * isinstance(cell, float)) for cell in row)
    quoted = ('"' + " ".join(text.replace('"', '""').split()) + '"' if text else "" for text in texts)
    return ",".join(quoted).rstrip(",")


def _check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"past a workbook's limit of {limit:,} {what}; save its sheets as CSV")
