"""Which tools have a marker in a text, without one search of the whole text for each of a hundred markers."""

import re
from collections.abc import Sequence

import numpy as np

from collector.model.arrays import Ints
from collector.sources.saved.tools import Tool

_HASH_BITS, _AT_A_TIME = 17, 1 << 15
_MIXER = np.uint32(0x9E3779B1 << 8 & 0xFFFFFFFF)  # the shift makes it drop the fourth byte


class MarkerIndex:
    """A marker is searched for only if each three bytes of it occur somewhere in the text."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools
        self._markers = [(at, marker) for at, tool in enumerate(tools) for marker in tool.markers]
        hashes = [_hashes("" if isinstance(marker, re.Pattern) else marker) for _, marker in self._markers]
        self._hashes = np.concatenate(hashes)
        self._owners = np.repeat(np.arange(len(hashes)), [len(each) for each in hashes])

    def tools_in(self, text: str) -> list[Tool]:
        lowered, occurs = text.lower(), np.zeros(1 << _HASH_BITS, bool)
        for start in range(0, len(lowered), _AT_A_TIME):
            occurs[_hashes(lowered[start : start + _AT_A_TIME + 2])] = True
        missing = np.bincount(self._owners[~occurs[self._hashes]], minlength=len(self._markers))
        found: dict[int, Tool] = {}
        for at, marker in map(self._markers.__getitem__, np.flatnonzero(missing == 0).tolist()):
            if at not in found and (marker in lowered if isinstance(marker, str) else marker.search(lowered)):
                found[at] = self._tools[at]
        return list(found.values())


def _hashes(text: str) -> Ints:
    """Of each three bytes in a row."""
    data = text.encode(errors="replace") + b"\0"
    words = np.ndarray(max(len(data) - 3, 0), "<u4", data, strides=(1,))
    return np.asarray(words * _MIXER >> (32 - _HASH_BITS), np.intp)
