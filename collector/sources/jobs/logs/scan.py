"""Picks the few lines that a rule matches out of gigabytes. It loads pyarrow, whose RE2 reads whole blocks."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from collector.model.allowance import check_allowance
from collector.parsing.terminal import without_escapes
from collector.sources.jobs.logs.files import PIECE_BYTES, LogFile, pieces_of
from collector.sources.jobs.logs.rules import PROGRESS, RULES, LineRule, unnamed

FLOOD_LINES = 20_000  # of one rule; from then on, a line is skipped if its process has said the same before
MOST_LINES = 250_000  # of one rule
_WINDOW, _WINDOW_STEP = 3072, 2048  # a longer line is read in overlapping parts
_PROCESS = r"(?P<process>[\w.-]+:\d+:)\d+ \[|(?P<rank_prefix>(?:\[rank|Rank )\d+\])"
_RAS_JSON = re.compile(rb'"rank":\s*\d+,\s*"host":[^{}]{1,300}\{\s*"unresponsive":\s*true')
_NOT_IN_SHAPE = b"0123456789"


class PickedLine(NamedTuple):
    file: LogFile
    number: int
    text: str


@dataclass(slots=True)
class TrainingSteps:
    """A file's reports of training steps."""

    first: str
    last: str = ""
    latest_numbers: list[int] = field(default_factory=list)  # of its last two


_ANY_RULE = "|".join(unnamed(rule.pattern) for rule in RULES)
_COMPILED = [(rule, re.compile(rule.pattern, re.ASCII)) for rule in RULES]


class Scanner:
    def __init__(self) -> None:
        self.progress: dict[LogFile, TrainingSteps] = {}
        self.line_counts: Counter[LogFile] = Counter()
        self.has_skipped = False
        self._matches: Counter[LineRule] = Counter()
        self._said: dict[LineRule, set[int]] = {}
        self._rule_by_shape: dict[bytes, tuple[LineRule, re.Pattern[str]]] = {}

    def lines(self, files: Iterable[LogFile]) -> Iterator[PickedLine]:
        """Small files share a block, since each call of RE2 compiles its pattern."""
        block: list[tuple[LogFile, bytes]] = []
        size = 0
        for file in files:
            for piece in pieces_of(file):
                block.append((file, _tidied(piece)))
                if (size := size + len(piece)) >= PIECE_BYTES // 2:
                    yield from self._pick(block)
                    block, size = [], 0
        if block:
            yield from self._pick(block)

    def match(self, text: str) -> tuple[LineRule, re.Match[str]] | None:
        """Most lines differ from an earlier one only in their numbers, so the search starts at that one's rule."""
        shape = text.encode().translate(None, _NOT_IN_SHAPE)
        known = self._rule_by_shape.get(shape)
        for rule, pattern in [known, *_COMPILED] if known else _COMPILED:
            if found := pattern.search(text):
                if len(self._rule_by_shape) < FLOOD_LINES:
                    self._rule_by_shape[shape] = rule, pattern
                self._matches[rule] += 1
                return rule, found
        return None

    def _pick(self, block: list[tuple[LogFile, bytes]]) -> Iterator[PickedLine]:
        check_allowance()
        data = b"".join(piece for _, piece in block)
        piece_ends = np.cumsum([len(piece) for _, piece in block])
        is_last_byte = np.frombuffer(data, np.uint8) == ord("\n")
        is_last_byte[piece_ends[piece_ends > 0] - 1] = True
        offsets = np.concatenate([[0], np.flatnonzero(is_last_byte) + 1]).astype(np.int32)
        lines = pa.Array.from_buffers(pa.binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])
        matched = _matching(lines, _ANY_RULE)
        others = np.delete(np.arange(len(lines)), matched)
        picked, steps = self._without_repeats(lines, matched), others[_matching(lines.take(others), PROGRESS)]
        bounds = np.searchsorted(offsets, [0, *piece_ends]).tolist()

        def text_of(row: int) -> str:
            return data[offsets[row] : offsets[row + 1]].decode(errors="replace")

        for (file, piece), first, end in zip(block, bounds, bounds[1:], strict=False):
            shift = self.line_counts[file] + 1 - first
            self.line_counts[file] += end - first - (not piece.endswith(b"\n"))
            if len(own := steps[slice(*np.searchsorted(steps, [first, end]))]):
                progress = self.progress.setdefault(file, TrainingSteps(text_of(own[0])[:_WINDOW]))
                progress.last = text_of(own[-1])[:_WINDOW]
                progress.latest_numbers = [*progress.latest_numbers, *(own[-2:] + shift).tolist()][-2:]
            for row in picked[slice(*np.searchsorted(picked, [first, end]))].tolist():
                for text in _short_parts(text_of(row)):
                    yield PickedLine(file, row + shift, text)

    def _without_repeats(self, lines: pa.Array, rows: np.ndarray) -> np.ndarray:
        kept = []
        for rule, count in self._matches.most_common():
            if count < FLOOD_LINES or not len(rows):
                break
            if rule.is_always_news and count < MOST_LINES:
                continue
            alike = _matching(lines.take(rows), unnamed(rule.pattern))
            if not len(alike):
                continue
            if count < MOST_LINES:
                kept.append(rows[alike[self._news(rule, lines.take(rows[alike]))]])
            else:
                self.has_skipped = True
            rows = np.delete(rows, alike)
        return np.sort(np.concatenate([rows, *kept]))

    def _news(self, rule: LineRule, lines: pa.Array) -> np.ndarray:
        """The positions of the lines in which a process says something for the first time."""
        lines, rows = _distinct(lines)
        patterns = [_PROCESS, rule.pattern] if "(?P<" in rule.pattern else [_PROCESS]
        parts = [part for pattern in patterns for part in pc.extract_regex(lines, pattern).flatten()]
        keys, firsts = _distinct(pc.binary_join_element_wise(*parts, b" ", null_handling="replace"))
        said, hashes = self._said.setdefault(rule, set()), list(map(hash, keys.to_pylist()))
        is_new = np.array([each not in said for each in hashes])
        said.update(hashes)
        return np.asarray(rows[firsts[is_new]])


def _distinct(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Each once, with the position of its first."""
    encoded = texts.dictionary_encode()
    return encoded.dictionary, np.unique(encoded.indices.to_numpy(), return_index=True)[1]


def _matching(lines: pa.Array, pattern: str) -> np.ndarray:
    return np.flatnonzero(pc.match_substring_regex(lines, pattern).to_numpy(zero_copy_only=False))


def _tidied(piece: bytes) -> bytes:
    if b"\x1b" in piece:
        piece = without_escapes(piece.decode("latin-1")).encode("latin-1")
    if b'"unresponsive"' in piece:  # one record over several lines; those after it keep their numbers
        piece = _RAS_JSON.sub(lambda found: b" ".join(found[0].split()) + b"\n" * found[0].count(b"\n"), piece)
    return piece


def _short_parts(line: str) -> list[str]:
    """A progress bar redraws itself after carriage returns, and may do so for megabytes."""
    parts = line.rstrip().split("\r")
    if len(parts) == 1 and len(line) <= _WINDOW:
        return parts
    windows = (part[at : at + _WINDOW] for part in parts for at in range(0, len(part), _WINDOW_STEP))
    parts = list(dict.fromkeys(windows))
    return [parts[row] for row in _matching(pa.array(parts, pa.string()), _ANY_RULE)] if len(parts) > 50 else parts
