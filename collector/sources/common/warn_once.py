"""A source meets the same flaw at every poll, and the log should say so once."""

import logging

_MOST_WARNINGS = 100  # a server's own words may differ each time


class WarnOnce:
    def __init__(self, log: logging.Logger, prefix: str = "") -> None:
        self._log, self._prefix = log, prefix
        self._said: set[str] = set()

    def __call__(self, warning: str) -> None:
        if warning not in self._said and len(self._said) < _MOST_WARNINGS:
            self._said.add(warning)
            self._log.warning("%s%s", self._prefix, warning)
