"""What every source that is read over HTTP shares: TLS, credentials from files, a time limit and a size limit."""

import asyncio
from abc import abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Self

import httpx
from pydantic import Field, model_validator

from collector.model.errors import InputError
from collector.model.samples import MAX_INTERVAL_S, MIN_INTERVAL_S
from collector.parsing.certificates import connecting
from collector.parsing.documents import ClientTls
from collector.parsing.secrets import read_secret
from collector.sources.common.polling import Poller


class SourceError(InputError):
    """A source failed. The text is safe to show, where the HTTP library's own could quote a secret."""


class HttpSource(ClientTls):
    url: str
    token_file: Path | None = None
    username: str = ""
    password_file: Path | None = None
    timeout_s: float = Field(120, gt=0, le=3600)

    @model_validator(mode="before")
    @classmethod
    def _from_bare_url(cls, given: Any) -> Any:
        return {"url": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        try:
            url = httpx.URL(self.url)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise ValueError("url must be of the form http://HOST:PORT or https://HOST:PORT")
        if url.userinfo:
            raise ValueError("credentials go in username and password_file, or token_file, not in the url")
        if bool(self.username) != bool(self.password_file) or (self.username and self.token_file):
            raise ValueError("give token_file, or else both username and password_file")
        return self


class PolledSettings(HttpSource):
    """A key of the config that lists these is polled, and follows a reload."""

    interval_s: float = Field(30, ge=MIN_INTERVAL_S, le=MAX_INTERVAL_S)
    fabric: str = ""

    @abstractmethod
    def poller(self, source: str) -> Poller:
        """Import the reader here, so that only those in use are loaded. Its devices declare `source`."""

    def files(self) -> Sequence[Path]:
        """Those that the poller reads only once. A reload makes a new poller if one has changed."""
        return ()


def open_client(source: HttpSource, headers: Mapping[str, str] | None = None) -> httpx.AsyncClient:
    """It reads the credential files, so open one for each poll and a renewed token is picked up."""
    trust = connecting(source, system_authorities=httpx.URL(source.url).scheme == "https")
    bearer = {"Authorization": f"Bearer {read_secret(source.token_file)}"} if source.token_file else {}
    login = (source.username, read_secret(source.password_file)) if source.password_file else None
    return httpx.AsyncClient(verify=trust, auth=login, headers={**(headers or {}), **bearer}, timeout=None)


@asynccontextmanager
async def exchange(
    client: httpx.AsyncClient, timeout_s: float, method: str, url: str, **request: Any
) -> AsyncIterator[httpx.Response]:
    """One request, whose reply is read within the block and within the time. Failures become a SourceError."""
    try:
        async with asyncio.timeout(timeout_s), client.stream(method, url, **request) as reply:
            yield reply
    except TimeoutError:
        raise SourceError(f"no whole reply within {timeout_s:g} s") from None
    except httpx.ConnectError as error:
        raise SourceError(f"cannot connect: {error}") from None
    except (httpx.RemoteProtocolError, httpx.ReadError, httpx.DecodingError):
        raise SourceError("the reply was cut short or damaged") from None
    except httpx.HTTPError as error:
        raise SourceError(f"the request failed with {type(error).__name__}") from None


async def bounded(chunks: AsyncIterator[bytes], most_bytes: int) -> AsyncIterator[bytes]:
    left = most_bytes
    async for chunk in chunks:
        if (left := left - len(chunk)) < 0:
            raise SourceError(f"the reply is over the limit of {most_bytes >> 20} MiB")
        yield chunk
