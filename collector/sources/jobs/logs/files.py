"""Files, folders and standard input, as pieces of whole lines. Memory does not grow with a file or a line."""

import codecs
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from collector.model.errors import InputError
from collector.topology.names import natural_order

PIECE_BYTES = 4 << 20
_HEAD_BYTES, _OVERLAP_BYTES = 4096, 2048
_CONTROL_BYTES = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])  # no NUL: a crash leaves runs of it in a log
_LOOKS_LIKE_A_LOG = re.compile(rb"NCCL (?:INFO|WARN|version)| kernel: |^\[[\w :.]{8,32}\] |^\d+,\d+,\d+,\S*;", re.M)


@dataclass(slots=True, eq=False)
class LogFile:
    name: str
    chunks: Iterable[bytes]
    is_log: bool = False
    problem: str = ""  # follows the name


def log_files(paths: Sequence[str]) -> list[LogFile]:
    """`-` is standard input. Nothing is opened yet."""
    files = []
    for given in dict.fromkeys(paths):
        if given == "-":
            files.append(LogFile("standard input", iter(partial(sys.stdin.buffer.read, PIECE_BYTES), b"")))
        elif Path(given).is_dir():
            inside = sorted((str(path) for path in Path(given).rglob("*") if path.is_file()), key=natural_order)
            if not inside:
                raise InputError(f"{given} holds no file")
            files += [LogFile(name, _chunks(name)) for name in inside]
        elif Path(given).exists():
            files.append(LogFile(given, _chunks(given)))
        else:
            raise InputError(f"{given}: no such file or folder")
    return files


def pieces_of(file: LogFile) -> Iterator[bytes]:
    """What is wrong with the file goes into its `problem`, and what could be read of it still counts."""
    rest = b""
    try:
        for chunk in _as_text(file):
            rest += chunk
            if len(rest) >= PIECE_BYTES:
                end = rest.rfind(b"\n") + 1
                yield rest[: end or None]
                rest = rest[end or -_OVERLAP_BYTES :]
    except OSError as error:
        file.problem = f"cannot be read: {error.strerror}"
    except (zlib.error, EOFError):
        file.problem = "was read only in part, as its gzip data is cut short or damaged"
    if rest:
        yield rest if rest.endswith(b"\n") else rest + b"\n"


def _chunks(name: str) -> Iterator[bytes]:
    with Path(name).open("rb") as file:
        yield from iter(partial(file.read, PIECE_BYTES), b"")


def _as_text(file: LogFile) -> Iterator[bytes]:
    head, chunks = _peek(iter(file.chunks))
    if head.startswith(b"\x1f\x8b"):
        head, chunks = _peek(_gunzipped(chunks))
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        head, chunks = _peek(text.encode() for text in codecs.iterdecode(chunks, "utf-16", "replace"))
    if not head:
        file.problem = "is empty"
    elif len(head.translate(None, _CONTROL_BYTES)) < 0.98 * len(head):
        file.problem = "is not a log: it is neither text nor gzipped text"
    else:
        file.is_log = bool(_LOOKS_LIKE_A_LOG.search(head))
        yield next(chunks).removeprefix(codecs.BOM_UTF8)
        yield from chunks


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    first = next(filter(None, chunks), b"")
    return first[:_HEAD_BYTES], chain([first], chunks)


def _gunzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Unlike the gzip module, this gives all that precedes a cut, and a log's last lines matter most."""
    unpacker = zlib.decompressobj(wbits=31)
    for packed in chunks:
        while packed:
            if unpacker.eof:
                unpacker = zlib.decompressobj(wbits=31)
            yield unpacker.decompress(packed, PIECE_BYTES)
            packed = unpacker.unused_data if unpacker.eof else unpacker.unconsumed_tail
    yield unpacker.flush()
    if not unpacker.eof:
        raise EOFError
