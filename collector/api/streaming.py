"""Replies that are sent in pieces."""

import zlib
from collections.abc import Iterable
from typing import Any

from fastapi.responses import StreamingResponse

from collector.answers.pieces import json_pieces
from collector.model.allowance import check_allowance


def streamed_json(**fields: Any) -> StreamingResponse:
    """The iterators are drawn from outside the event loop."""
    return StreamingResponse(json_pieces(**fields), media_type="application/json")


def prepared_response(pieces: Iterable[str], media_type: str) -> StreamingResponse:
    """It blocks while it makes the whole body. A slow client then holds only compressed text, and no query's turn."""
    packed = []
    for piece in pieces:
        check_allowance()
        packed.append(zlib.compress(piece.encode(), 1))
    return StreamingResponse(map(zlib.decompress, packed), media_type=media_type)
