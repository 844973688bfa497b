"""JSON among a program's other output."""

import json
import re
from collections.abc import Iterator

from collector.model.errors import InputError

_JSON_START = re.compile(r'(?m)^(?:\[\s{0,40})?\{\s{0,40}"')


def json_documents(text: str) -> Iterator[object]:
    """Those that begin a line, among any other output."""
    position = 0
    while start := _JSON_START.search(text, position):
        try:
            document, position = json.JSONDecoder().raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise InputError(f"its JSON is cut short or damaged: {getattr(error, 'msg', 'too large')}") from None
        yield document
