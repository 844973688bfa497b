"""Asks for the samples of one family, in as many queries as the server's limits need."""

import re
from collections.abc import AsyncIterator, Container, Mapping

from collector.sources.common.http import SourceError
from collector.sources.prometheus.api import Api, NeedsExactName, QueryAnswer, TooLarge, selector
from collector.sources.prometheus.exporters import MetricFamily

_MOST_NAMES = 128  # VictoriaMetrics takes 16 KiB of query
_MOST_INSTANCES = 64
_SHORTEST_SPAN_MS = 1000
_ANY_SPAN_MS = 1 << 40
_REGROW_AFTER = 100  # queries; a server that was only busy should not slow us for ever


class FamilyQueries:
    """It remembers what size of query the server took."""

    def __init__(self, api: Api, family: MetricFamily, labels: Mapping[str, str]) -> None:
        self.family, self._api, self._labels = family, api, labels
        # The server then gives only the last sample of each such step, at the step's time.
        self.thin_to_ms = 1000 * family.group.every_s
        self._most_names, self._longest_ms, self._successes = _MOST_NAMES, _ANY_SPAN_MS, 0

    async def read_targets(
        self, starts: Mapping[str, float], end: int, known: Container[int]
    ) -> AsyncIterator[QueryAnswer]:
        """Only these instances, each from its own time or a little before."""
        instances = sorted(starts, key=starts.__getitem__)
        for at in range(0, len(instances), _MOST_INSTANCES):
            chosen = {"instance": re.compile("|".join(map(re.escape, instances[at : at + _MOST_INSTANCES])))}
            async for answer in self._read(
                list(self.family.meanings), chosen, round(starts[instances[at]] * 1000), end, known
            ):
                yield answer

    def read(
        self, start: int, end: int, known: Container[int], most_names: int | None = None
    ) -> AsyncIterator[QueryAnswer]:
        return self._read(list(self.family.meanings)[:most_names], {}, start, end, known)

    async def _read(
        self, names: list[str], only: Mapping[str, re.Pattern[str]], start: int, end: int, known: Container[int]
    ) -> AsyncIterator[QueryAnswer]:
        waiting, like = [(names, start, end)], {**self.family.group.only, **only}
        while waiting:
            names, start, end = waiting.pop()
            if len(names) > (most := self._most_names if self._api.takes_name_patterns else 1):
                waiting += [(names[most:], start, end), (names[:most], start, end)]
            elif end - start > self._longest_ms:
                waiting += [(names, start + self._longest_ms, end), (names, start, start + self._longest_ms)]
            elif (answer := await self._try(names, like, start, end, known)) is not None:
                yield answer
            else:
                waiting.append((names, start, end))

    async def _try(
        self, names: list[str], like: Mapping[str, re.Pattern[str]], start: int, end: int, known: Container[int]
    ) -> QueryAnswer | None:
        series = selector(self._labels, names, self.family.group.skip, like)
        if step := self.thin_to_ms:
            # VictoriaMetrics counts steps from the start of the range, and Prometheus from 1970.
            start, end = start - start % step, max(end - end % step, step)
            start = min(start, end - step)
            query = f"last_over_time({series}[{step}ms])[{end - start}ms:{step}ms]"
        else:
            query = f"{series}[{end - start}ms]"
        try:
            answer = await self._api.matrix(query, end, known, self.family.number)
        except NeedsExactName:
            if len(names) == 1:
                raise
            self._api.takes_name_patterns = False
            return None
        except TooLarge as error:
            self._successes = 0
            # By name first: that also meets a limit on series, and no labels are sent twice.
            if len(names) > 1:
                self._most_names = (len(names) + 1) // 2
            elif end - start > _SHORTEST_SPAN_MS:
                self._longest_ms = (end - start + 1) // 2
            else:
                self._longest_ms = _ANY_SPAN_MS
                advice = "read fewer series with `labels`, or raise the limit"
                raise SourceError(f"even a second of {names[0]} is too much ({error}); {advice}") from None
            return None
        self._successes += 1
        if self._successes % _REGROW_AFTER == 0:
            self._most_names = min(2 * self._most_names, _MOST_NAMES)
            self._longest_ms = min(2 * self._longest_ms, _ANY_SPAN_MS)
        return answer
