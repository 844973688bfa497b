"""Long documents in pieces. To encode one in one go would hold up every stream and request for as long as it took."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from collector.model.document import Document
from collector.parsing.formulas import inert

_Item = TypeVar("_Item")


def batches(items: Iterable[_Item], size: int = 1000) -> Iterator[list[_Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def json_pieces(**fields: Any) -> Iterator[str]:
    """One JSON object. A field that is an iterator becomes a list."""
    for number, (name, value) in enumerate(fields.items()):
        yield f'{"," if number else "{"}"{name}":{"[" if isinstance(value, Iterator) else json.dumps(value)}'
        if isinstance(value, Iterator):
            for index, batch in enumerate(batches(value)):
                yield ("," if index else "") + json.dumps(batch, separators=(",", ":"))[1:-1]
            yield "]"
    yield "}"


def csv_pieces(columns: Sequence[str], rows: Iterable[Document]) -> Iterator[str]:
    yield ",".join(columns) + "\r\n"
    for batch in batches(rows):
        text = io.StringIO()
        csv.writer(text).writerows([inert(row[name]) for name in columns] for row in batch)
        yield text.getvalue()
