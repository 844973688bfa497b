"""The part of Prometheus's HTTP API that VictoriaMetrics, Thanos and Mimir have too. Times are in milliseconds."""

import asyncio
import json
import logging
import re
from collections.abc import Container, Iterable, Mapping
from typing import Any, TypeVar

import httpx
import msgspec

from collector.parsing.names import cleaned_label
from collector.sources.common.http import SourceError, bounded, exchange, open_client
from collector.sources.common.warn_once import WarnOnce
from collector.sources.prometheus.replies import Matrix, QueryReply, Result, read_matrix
from collector.sources.prometheus.settings import PrometheusSettings

log = logging.getLogger(__name__)

MOST_REPLY_BYTES = 128 << 20
_MOST_ERROR_BYTES = 1 << 20
# Servers differ in the status with which they refuse a large query, so their words decide.
_PAST_A_LIMIT = re.compile(r"too many|too long|exceed|limit|more than|timed out|timeout", re.IGNORECASE)
_NOT_THE_API = "the reply is not that of a Prometheus API; give the URL that comes before /api/v1"
_DAMAGED = "the reply was cut short or damaged"
_Data = TypeVar("_Data")
_Patterns = Mapping[str, re.Pattern[str]]


class TooLarge(SourceError):
    """A smaller query may work."""


def selector(equal: Mapping[str, str], names: Iterable[str], unlike: _Patterns, like: _Patterns) -> str:
    """PromQL reads a JSON string as the same text, so no value can end its quotes."""
    matchers = [("__name__", "=~", "|".join(names))]
    matchers += [(label, "=", value) for label, value in equal.items()]
    matchers += [(label, "!~", pattern.pattern) for label, pattern in unlike.items()]
    matchers += [(label, "=~", pattern.pattern) for label, pattern in like.items()]
    return "{" + ",".join(f"{label}{how}{json.dumps(text, ensure_ascii=False)}" for label, how, text in matchers) + "}"


class Api:
    _client: httpx.AsyncClient

    def __init__(self, settings: PrometheusSettings) -> None:
        self._settings, self._warn = settings, WarnOnce(log, "Prometheus warns that data may be missing: ")
        self._url = re.sub(r"(/graph|/query|/api/v1(/query)?)?/*$", "", settings.url.partition("?")[0]) + "/api/v1/"

    def open(self) -> httpx.AsyncClient:
        """Requests go through this client until the caller closes it."""
        tenant = self._settings.tenant
        self._client = open_client(self._settings, {"X-Scope-OrgID": tenant} if tenant else None)
        return self._client

    async def metric_names(self, start: int, end: int) -> list[str]:
        span = {"start": start // 1000, "end": end // 1000 + 1}
        body = await self._ask("GET", "label/__name__/values", params=span)
        return await asyncio.to_thread(self._data, body, QueryReply[list[str]]) or []

    async def matrix(self, query: str, time: int, known: Container[int] = (), salt: int = 0) -> Matrix:
        """The keys of series depend on `salt` too."""
        # The server should give up before we do, so that a slow query is told from a server that hangs.
        form = {"query": query, "time": f"{time / 1000:.3f}", "timeout": f"{0.9 * self._settings.timeout_s:.3f}"}
        body = await self._ask("POST", "query", data=form)
        result = await asyncio.to_thread(self._data, body, QueryReply[Result])
        if result is None or result.result_type != "matrix":
            raise SourceError(_NOT_THE_API)
        try:
            return await asyncio.to_thread(read_matrix, result, known, salt)
        except ValueError:
            raise SourceError(_DAMAGED) from None

    async def _ask(self, method: str, path: str, **request: Any) -> bytearray:
        body = bytearray()
        async with exchange(self._client, self._settings.timeout_s, method, self._url + path, **request) as reply:
            most_bytes = MOST_REPLY_BYTES if reply.is_success else _MOST_ERROR_BYTES
            try:
                async for chunk in bounded(reply.aiter_bytes(), most_bytes):
                    body += chunk
            except SourceError as error:
                if reply.is_success:
                    raise TooLarge(str(error)) from None
        if not reply.is_success:
            raise _refusal(reply.status_code, body)
        return body

    def _data(self, body: bytearray, shape: type[QueryReply[_Data]]) -> _Data | None:
        try:
            reply = msgspec.json.decode(body, type=shape)
        except msgspec.ValidationError:
            raise SourceError(_NOT_THE_API) from None
        except (ValueError, RecursionError):
            raise SourceError(_DAMAGED if body.lstrip().startswith(b"{") else _NOT_THE_API) from None
        if reply.status != "success":
            raise SourceError(_NOT_THE_API)
        if reply.warnings or reply.is_partial:
            self._warn(cleaned_label(str(reply.warnings or "the reply is partial"), 200))
        return reply.data


def _refusal(status: int, body: bytearray) -> SourceError:
    if status in (401, 403):
        return SourceError(f"HTTP {status}: the server wants other credentials, or a tenant")
    if status == 404 or 300 <= status < 400:
        return SourceError(f"HTTP {status}: {_NOT_THE_API}")
    try:
        reason = str(json.loads(body)["error"])
    except (ValueError, TypeError, LookupError, RecursionError):
        reason = ""  # a proxy's page may quote the request's headers
    is_too_large = status in (413, 504) or (status != 429 and _PAST_A_LIMIT.search(reason))
    # VictoriaMetrics repeats the query first, and gives its reason last.
    problem = f"HTTP {status}: {cleaned_label(reason[-200:], 200)}".removesuffix(": ")
    return (TooLarge if is_too_large else SourceError)(problem)
