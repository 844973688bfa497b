"""The part of Prometheus's HTTP API that VictoriaMetrics, Thanos and Mimir have too. Times are in milliseconds."""

import asyncio
import json
import re
from asyncio import sleep
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import httpx
import msgspec

from collector.parsing.http_dates import retry_after
from collector.parsing.names import cleaned_label
from collector.sources.common.http import SourceError, bounded, exchange, open_client
from collector.sources.prometheus.replies import Matrix, QueryReply, Result, read_matrix
from collector.sources.prometheus.settings import PrometheusSettings

MOST_REPLY_BYTES = 128 << 20
_MOST_ERROR_BYTES = 1 << 20
# Servers differ in the status with which they refuse a large query, so their words decide.
_PAST_A_LIMIT = re.compile(r"too many|too long|exceed|limit|more than|timed out|timeout", re.IGNORECASE)
_OF_NAME_PATTERNS = re.compile(r"__name__|metric name", re.IGNORECASE)
# Thanos warns where no store has the series asked for, and PromQL remarks on queries.
_HARMLESS = re.compile(r"No StoreAPIs matched|PromQL (info|warning)", re.IGNORECASE)
_OF_A_STORE = re.compile(r"receive series from|rpc error", re.IGNORECASE)
_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.5, 30.0
_TRIES_IF_PARTIAL, _TRIES_IF_FAILING = 3, 4
_NOT_THE_API = "the reply is not that of a Prometheus API; give the URL that comes before /api/v1"
_DAMAGED = "the reply was cut short or damaged"
_Data = TypeVar("_Data")
_Patterns = Mapping[str, re.Pattern[str]]


class TooLarge(SourceError):
    """A smaller query may work."""


class NeedsExactName(SourceError):
    """Managed services take no pattern for a metric's name."""


class _ServerBusy(SourceError):
    wait_s: float | None = None  # as the server asks


class _Failing(SourceError):
    pass


class QueryAnswer(NamedTuple):
    matrix: Matrix
    lack: str  # why it may be partial, even when asked again


def selector(equal: Mapping[str, str], names: Sequence[str], unlike: _Patterns, like: _Patterns) -> str:
    """PromQL reads a JSON string as the same text, so no value can end its quotes."""
    matchers = [("__name__", "=~" if len(names) > 1 else "=", "|".join(names))]
    matchers += [(label, "=", value) for label, value in equal.items()]
    matchers += [(label, "!~", pattern.pattern) for label, pattern in unlike.items()]
    matchers += [(label, "=~", pattern.pattern) for label, pattern in like.items()]
    return "{" + ",".join(f"{label}{how}{json.dumps(text, ensure_ascii=False)}" for label, how, text in matchers) + "}"


class Api:
    _client: httpx.AsyncClient

    def __init__(self, settings: PrometheusSettings, is_polled: bool = False) -> None:
        """A poll does not wait for a server that fails, as the next one asks again."""
        self._settings, self._tries_if_failing = settings, 1 if is_polled else _TRIES_IF_FAILING
        self.takes_name_patterns = True
        self._url = re.sub(r"(/graph|/query|/api/v1(/query)?)?/*$", "", settings.url.partition("?")[0]) + "/api/v1/"

    def open(self) -> httpx.AsyncClient:
        """Requests go through this client until the caller closes it."""
        tenant = self._settings.tenant
        self._client = open_client(self._settings, {"X-Scope-OrgID": tenant} if tenant else None)
        return self._client

    async def metric_names(self, start: int, end: int) -> tuple[list[str], str]:
        """With why they may not be all."""
        span = {"start": start // 1000, "end": end // 1000 + 1}
        names, lack = await self._whole(QueryReply[list[str]], "GET", "label/__name__/values", params=span)
        return names or [], lack

    async def matrix(self, query: str, time: int, known: Container[int] = (), salt: int = 0) -> QueryAnswer:
        """The keys of series depend on `salt` too."""
        # The server should give up before we do, so that a slow query is told from a server that hangs.
        form = {"query": query, "time": f"{time / 1000:.3f}", "timeout": f"{0.9 * self._settings.timeout_s:.3f}"}
        result, lack = await self._whole(QueryReply[Result], "POST", "query", data=form)
        if result is None or result.result_type != "matrix":
            raise SourceError(_NOT_THE_API)
        try:
            return QueryAnswer(await asyncio.to_thread(read_matrix, result, known, salt), lack)
        except ValueError:
            raise SourceError(_DAMAGED) from None

    async def _whole(
        self, shape: type[QueryReply[_Data]], method: str, path: str, **request: Any
    ) -> tuple[_Data | None, str]:
        """Asks again while the server is busy, for up to `timeout_s` of waiting, and a few times if data is lacking."""
        wait_s, waited_s, partial, failed = _FIRST_WAIT_S, 0.0, 0, 0
        while True:
            try:
                data, lack = await asyncio.to_thread(_data, await self._ask(method, path, **request), shape)
                if not lack or (partial := partial + 1) == _TRIES_IF_PARTIAL:
                    return data, lack
            except _ServerBusy as error:
                wait_s = max(wait_s, error.wait_s or 0)
                if waited_s + wait_s > self._settings.timeout_s:
                    raise SourceError(f"{error}; the server stays busy for longer than timeout_s") from None
            except _Failing:
                if (failed := failed + 1) == self._tries_if_failing:
                    raise
            await sleep(wait_s)
            waited_s, wait_s = waited_s + wait_s, min(2 * wait_s, _LONGEST_WAIT_S)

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
            raise _refusal(reply, body)
        return body


def _data(body: bytearray, shape: type[QueryReply[_Data]]) -> tuple[_Data | None, str]:
    try:
        reply = msgspec.json.decode(body, type=shape)
    except msgspec.ValidationError:
        raise SourceError(_NOT_THE_API) from None
    except (ValueError, RecursionError):
        raise SourceError(_DAMAGED if body.lstrip().startswith(b"{") else _NOT_THE_API) from None
    if reply.status != "success":
        raise SourceError(_NOT_THE_API)
    warnings = reply.warnings if isinstance(reply.warnings, list) else [reply.warnings]
    lacks = [str(each) for each in warnings if each and not _HARMLESS.search(str(each))]
    return reply.data, cleaned_label(lacks[0], 200) if lacks else "the reply is partial" * bool(reply.is_partial)


def _refusal(reply: httpx.Response, body: bytearray) -> SourceError:
    status = reply.status_code
    if status in (401, 403) and "x-amzn-errortype" in reply.headers:
        return SourceError(f"HTTP {status}: Amazon's service wants signed requests; read it through aws-sigv4-proxy")
    if status in (401, 403):
        return SourceError(f"HTTP {status}: the server wants other credentials, or a tenant")
    if status == 404 or 300 <= status < 400:
        return SourceError(f"HTTP {status}: {_NOT_THE_API}")
    try:
        reason = str(json.loads(body)["error"])
    except (ValueError, TypeError, LookupError, RecursionError):
        reason = ""  # a proxy's page may quote the request's headers
    # VictoriaMetrics repeats the query first, and gives its reason last.
    problem = f"HTTP {status}: {cleaned_label(reason[-200:], 200)}".removesuffix(": ")
    if status in (413, 504) or (status != 429 and _PAST_A_LIMIT.search(reason)):
        return TooLarge(problem)
    if status == 429 or (status == 503 and "retry-after" in reply.headers):
        busy = _ServerBusy(problem)
        busy.wait_s = retry_after(reply.headers)
        return busy
    if status in (400, 501) and _OF_NAME_PATTERNS.search(reason):
        return NeedsExactName(problem)
    return (_Failing if status >= 500 or _OF_A_STORE.search(reason) else SourceError)(problem)
