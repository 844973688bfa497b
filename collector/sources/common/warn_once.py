"""A source meets the same flaw at every poll, and the log should say so once."""

import logging
import threading

_MOST_WARNINGS = 100  # a server's own words may differ each time


class WarnOnce:
    def __init__(self, log: logging.Logger, prefix: str = "") -> None:
        self._log, self.prefix, self._lock = log, prefix, threading.Lock()
        self._said: set[str] = set()

    def __call__(self, warning: str, level: int = logging.WARNING) -> None:
        with self._lock:
            if warning not in self._said and len(self._said) < _MOST_WARNINGS:
                self._said.add(warning)
                self._log.log(level, "%s%s", self.prefix, warning)
