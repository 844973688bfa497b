"""Replies too long to encode in one go: that would hold up every stream and request for as long as it took."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from fastapi.responses import StreamingResponse

_Item = TypeVar("_Item")


def batches(items: Iterable[_Item], size: int = 1000) -> Iterator[list[_Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def streamed_json(**fields: Any) -> StreamingResponse:
    """One JSON object. A field that is an iterator becomes a list, and is drawn from outside the event loop."""

    def pieces() -> Iterator[str]:
        for number, (name, value) in enumerate(fields.items()):
            yield f'{"," if number else "{"}"{name}":{"[" if isinstance(value, Iterator) else json.dumps(value)}'
            if isinstance(value, Iterator):
                for index, batch in enumerate(batches(value)):
                    yield ("," if index else "") + json.dumps(batch, separators=(",", ":"))[1:-1]
                yield "]"
        yield "}"

    return StreamingResponse(pieces(), media_type="application/json")
