"""The part of Prometheus's HTTP API that VictoriaMetrics, Thanos and Mimir have too. Times are in milliseconds."""

import asyncio
import json
import logging
import re
from array import array
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import httpx

from collector.parsing.names import cleaned_label
from collector.sources.http import SourceError, bounded, exchange, open_client
from collector.sources.prometheus.settings import PrometheusSettings

log = logging.getLogger(__name__)

MOST_REPLY_BYTES = 128 << 20
_MOST_ERROR_BYTES = 1 << 20
# Servers differ in the status with which they refuse a large query, so their words decide.
_PAST_A_LIMIT = re.compile(r"too many|too long|exceed|limit|more than|timed out|timeout", re.IGNORECASE)
_NOT_THE_API = "the reply is not that of a Prometheus API; give the URL that comes before /api/v1"


class TooLarge(SourceError):
    """A smaller query may work."""


@dataclass(slots=True)
class Matrix:
    """Samples, series after series, and each series' oldest first."""

    keys: list[int] = field(default_factory=list)  # each stands for a series' labels
    counts: list[int] = field(default_factory=list)
    seconds: "array[float]" = field(default_factory=lambda: array("d"))
    values: "array[float]" = field(default_factory=lambda: array("d"))
    labels: dict[int, dict[str, str]] = field(default_factory=dict)  # by key; only of series that were not known


def selector(equal: Mapping[str, str], names: Iterable[str], unlike: Mapping[str, re.Pattern[str]]) -> str:
    """PromQL reads a JSON string as the same text, so no value can end its quotes."""
    matchers = [("__name__", "=~", "|".join(names))]
    matchers += [(label, "=", value) for label, value in equal.items()]
    matchers += [(label, "!~", pattern.pattern) for label, pattern in unlike.items()]
    return "{" + ",".join(f"{label}{how}{json.dumps(text, ensure_ascii=False)}" for label, how, text in matchers) + "}"


class Api:
    def __init__(self, settings: PrometheusSettings) -> None:
        self._settings, self._warned = settings, set[str]()
        self._url = re.sub(r"(/graph|/query|/api/v1(/query)?)?/*$", "", settings.url.partition("?")[0]) + "/api/v1/"

    def open(self) -> httpx.AsyncClient:
        return open_client(self._settings, {"X-Scope-OrgID": self._settings.tenant} if self._settings.tenant else None)

    async def metric_names(self, client: httpx.AsyncClient, start: int, end: int) -> list[str]:
        span = {"start": start // 1000, "end": end // 1000 + 1}
        names = await self._ask(client, "GET", "label/__name__/values", None, params=span)
        if not isinstance(names, list | None):
            raise SourceError(_NOT_THE_API)
        return [name for name in names or () if isinstance(name, str)]

    async def matrix(
        self, client: httpx.AsyncClient, query: str, time: int, known: Container[int] = (), salt: int = 0
    ) -> Matrix:
        """The keys of series depend on `salt` too."""
        matrix = Matrix()

        def take_series(member: dict[str, Any]) -> dict[str, Any] | None:
            # Each series goes into arrays as soon as it is read: as Python objects it is ten times as large.
            if not isinstance(labels := member.get("metric"), dict):
                return member
            samples = member.get("values") or ()
            matrix.keys.append(key := hash((salt, frozenset(labels.items()))))
            matrix.counts.append(len(samples))
            matrix.seconds.extend(map(itemgetter(0), samples))
            matrix.values.extend(map(float, map(itemgetter(1), samples)))
            if key not in known:
                matrix.labels[key] = {name: str(value) for name, value in labels.items()}
            return None

        # The server should give up before we do, so that a slow query is told from a server that hangs.
        form = {"query": query, "time": f"{time / 1000:.3f}", "timeout": f"{0.9 * self._settings.timeout_s:.3f}"}
        data = await self._ask(client, "POST", "query", take_series, data=form)
        if not isinstance(data, dict) or data.get("resultType") != "matrix":
            raise SourceError(_NOT_THE_API)
        return matrix

    async def _ask(
        self, client: httpx.AsyncClient, method: str, path: str, hook: Callable[..., Any] | None, **request: Any
    ) -> Any:
        body = bytearray()
        async with exchange(client, self._settings.timeout_s, method, self._url + path, **request) as reply:
            try:
                async for chunk in bounded(
                    reply.aiter_bytes(), MOST_REPLY_BYTES if reply.is_success else _MOST_ERROR_BYTES
                ):
                    body += chunk
            except SourceError as error:
                if reply.is_success:
                    raise TooLarge(str(error)) from None
        if not reply.is_success:
            raise _refusal(reply.status_code, body)
        try:
            document = await asyncio.to_thread(json.loads, body, object_hook=hook)
        except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
            began_well = body.lstrip().startswith(b"{")
            raise SourceError("the reply was cut short or damaged" if began_well else _NOT_THE_API) from None
        if not isinstance(document, dict) or document.get("status") != "success":
            raise SourceError(_NOT_THE_API)
        if document.get("warnings") or document.get("isPartial"):
            self._warn(cleaned_label(str(document.get("warnings") or "the reply is partial"), 200))
        return document.get("data")

    def _warn(self, warning: str) -> None:
        if warning not in self._warned and len(self._warned) < 10:
            self._warned.add(warning)
            log.warning("Prometheus warns that data may be missing: %s", warning)


def _refusal(status: int, body: bytearray) -> SourceError:
    if status in (401, 403):
        return SourceError(f"HTTP {status}: the server wants other credentials, or a tenant", status)
    if status == 404 or 300 <= status < 400:
        return SourceError(f"HTTP {status}: {_NOT_THE_API}", status)
    try:
        reason = str(json.loads(body)["error"])
    except (ValueError, TypeError, LookupError, RecursionError):
        reason = ""  # a proxy's page may quote the request's headers
    is_too_large = status in (413, 504) or (status != 429 and _PAST_A_LIMIT.search(reason))
    # VictoriaMetrics repeats the query first, and gives its reason last.
    problem = f"HTTP {status}: {cleaned_label(reason[-200:], 200)}".removesuffix(": ")
    return (TooLarge if is_too_large else SourceError)(problem, status)
