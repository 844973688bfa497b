"""CSV as people save it: finding the header, and reading names and numbers however they are spelled."""

import csv
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum
from typing import TypeVar

from collector.model.errors import InputError

HEADER_SEARCH_LINES = 50
NOT_REPORTED = frozenset(("", "-", "--", "n/a", "#n/a", "na", "<na>", "nan", "null", "none", "\\n", "n/a (no pma)"))
THOUSANDS_POINT = r"^\s*([1-9]\d{0,2})\.(\d{3})\s*$"
_DECIMAL_COMMA = re.compile(r"-?(\d[\d.\s]{0,30},(\d\d?|\d{4,})|0,\d+)")
_SEPARATORS = ",;\t|"
_PUNCTUATION = re.compile(r"(?<!\d)[\W_]+|[\W_]+(?!\d)")
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.ASCII)
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([ ',.])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_Choice = TypeVar("_Choice", bound=StrEnum)


@dataclass(frozen=True, slots=True)
class Header:
    names: list[str]
    separator: str
    line: int  # counted from 1
    decimal_comma: bool = False  # the rows show numbers like 12,5, so 1.600 is sixteen hundred


def column_key(name: str) -> str:
    """`Peer Device`, `peer-device` and `PeerDevice` share a key; `fec_bin_1_5` and `fec_bin_15` do not."""
    return re.sub(r"[\W_]+", "_", _PUNCTUATION.sub("", unicodedata.normalize("NFKC", name).lower()))


def find_header(lines: Sequence[str], known: Callable[[list[str]], int]) -> Header | None:
    """The line, and its separator, in which `known` counts most names; of equals, the first and widest."""
    best, best_score = None, (0, 0, 0)
    for number, line in enumerate(lines[:HEADER_SEARCH_LINES], 1):
        for separator in _SEPARATORS:
            names = split_line(line, separator)
            if names and (score := (known(names), -number, len(names))) > best_score:
                best, best_score = Header(names, separator, number), score
    if best and best.separator != ",":
        cells = (cell for line in lines[best.line :] if "," in line for cell in split_line(line, best.separator))
        return replace(best, decimal_comma=any(map(_DECIMAL_COMMA.fullmatch, cells)))
    return best


def split_line(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:
        return []


def is_filler(line: str) -> bool:
    """A line that holds no data: blank, bare separators, a comment or a code fence."""
    return not line.strip(_SEPARATORS + ' "\xa0\r\n') or line.lstrip(' "').startswith(("#", "//", "```"))


def not_utf8(source: object) -> InputError:
    return InputError(f"{source}: not UTF-8 text; save it as UTF-8")


def parse_choice(choices: type[_Choice], text: str, what: str) -> _Choice | None:
    if text.strip().lower() in NOT_REPORTED:
        return None
    for choice in choices:
        if column_key(choice) == column_key(text):
            return choice
    raise InputError(f"{what} {text[:40]!r} is not one of {', '.join(choices)}")


def parse_number(text: str, lone_comma: str | None = None) -> Decimal | None:
    """Exactly what a cell says; None for "not reported".

    `1,234` reads two ways. Where the column leaves only one, `lone_comma` is what the comma stands for: "." or "".
    """
    plain = unicodedata.normalize("NFKC", text).strip().lower().replace("\N{MINUS SIGN}", "-")
    if plain in NOT_REPORTED:
        return None
    if _EITHER_WAY.fullmatch(plain):
        if "," in plain and lone_comma is None:
            raise InputError(f"{text!r} is ambiguous: write {plain.replace(',', '')} or {plain.replace(',', '.')}")
        plain = plain.replace(",", lone_comma or "")
    elif grouped := _GROUPED.fullmatch(plain):
        plain = grouped[1].replace(grouped[2], "") + (f".{grouped[3]}" if grouped[3] else "")
    plain = plain.replace(",", ".")
    if len(plain) > 64 or not _PLAIN.fullmatch(plain):
        raise InputError(f"{text[:40]!r} is not a number")
    return Decimal(plain)
