"""Replies too long to encode in one go: that would hold up every stream and request for as long as it took."""

import json
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from fastapi.responses import StreamingResponse

from collector.model.allowance import check_allowance

_Item = TypeVar("_Item")


def batches(items: Iterable[_Item], size: int = 1000) -> Iterator[list[_Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def streamed_json(**fields: Any) -> StreamingResponse:
    """The iterators are drawn from outside the event loop."""
    return StreamingResponse(json_pieces(**fields), media_type="application/json")


def json_pieces(**fields: Any) -> Iterator[str]:
    """One JSON object. A field that is an iterator becomes a list."""
    for number, (name, value) in enumerate(fields.items()):
        yield f'{"," if number else "{"}"{name}":{"[" if isinstance(value, Iterator) else json.dumps(value)}'
        if isinstance(value, Iterator):
            for index, batch in enumerate(batches(value)):
                yield ("," if index else "") + json.dumps(batch, separators=(",", ":"))[1:-1]
            yield "]"
    yield "}"


def prepared_response(pieces: Iterable[str], media_type: str) -> StreamingResponse:
    """It blocks while it makes the whole body. A slow client then holds only compressed text, and no query's turn."""
    packed = []
    for piece in pieces:
        check_allowance()
        packed.append(zlib.compress(piece.encode(), 1))
    return StreamingResponse(map(zlib.decompress, packed), media_type=media_type)
