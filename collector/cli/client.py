"""Ask a running collector. On the standard library, since `check` starts before every job."""

import argparse
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from collector.cli.output import print_json
from collector.model.address import DEFAULT_HTTP
from collector.model.errors import InputError
from collector.parsing.terminal import printable


def add_client_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--http", default=DEFAULT_HTTP, metavar="H:P", help=f"the collector's address or URL (default {DEFAULT_HTTP})"
    )
    parser.add_argument("--token-file", type=Path, metavar="F", help="holds the token; or set FABRICWATCH_TOKEN")
    parser.add_argument("--tls-ca", type=Path, metavar="F", help="use HTTPS, and trust this CA")


def add_question(
    parser: argparse.ArgumentParser, ask: "Callable[[Client, argparse.Namespace], Any]", show: Callable[[Any], None]
) -> None:
    """Makes a command that prints what `ask` gets from a collector: through `show`, or as JSON."""
    add_client_flags(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    parser.set_defaults(run=lambda given: (print_json if given.json else show)(ask(Client(given), given)))


class NoCollector(InputError):
    """Nothing answered."""


class Client:
    """It uses no proxy and follows no redirect, so the token goes only where it was told to."""

    def __init__(self, arguments: argparse.Namespace, timeout_s: float = 60) -> None:
        from collector.parsing.certificates import trusting
        from collector.parsing.secrets import read_secret

        address = arguments.http.strip()
        try:
            self._url = urlsplit(address if "://" in address else f"http{'s' * bool(arguments.tls_ca)}://{address}")
            self._port = self._url.port
            usable = self._url.scheme in ("http", "https") and self._url.hostname and "@" not in self._url.netloc
        except ValueError:
            usable = False
        if not usable:
            raise InputError("--http takes HOST:PORT or an http(s) URL, without a user or password")
        token = (
            read_secret(arguments.token_file) if arguments.token_file else os.getenv("FABRICWATCH_TOKEN", "").strip()
        )
        if not (token.isascii() and token.isprintable()):
            raise InputError("FABRICWATCH_TOKEN must be one line of printable ASCII")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._trust = trusting(arguments.tls_ca) if self._url.scheme == "https" else None
        self._timeout_s = timeout_s
        self.reply_headers: dict[str, str] = {}  # of the last reply, by their names in lower case

    def json(self, route: str, **query: Any) -> Any:
        return json.loads(self.request("GET", route, "application/json", query))

    def change(self, method: str, route: str, document: Any = None) -> Any:
        return json.loads(self.request(method, route, "application/json", {}, document) or "null")

    def request(self, method: str, route: str, media_type: str, query: dict[str, Any], document: Any = None) -> bytes:
        from http.client import HTTPConnection, HTTPException, HTTPSConnection

        given = urlencode({name: value for name, value in query.items() if value is not None}, errors="replace")
        host, where = self._url.hostname or "", self._url.geturl()
        sent = None if document is None else json.dumps(document)
        headers = self._headers | ({"Content-Type": "application/json"} if sent else {})
        try:
            connection = (
                HTTPSConnection(host, self._port or 443, timeout=self._timeout_s, context=self._trust)
                if self._trust
                else HTTPConnection(host, self._port or 80, timeout=self._timeout_s)
            )
            connection.request(method, f"{self._url.path.rstrip('/')}/api/v1/{route}?{given}", sent, headers)
            with connection.getresponse() as reply:
                status, body, is_json = reply.status, reply.read(), reply.headers.get_content_subtype() == "json"
                self.reply_headers = {name.lower(): value for name, value in reply.getheaders()}
                if status == 204 or (status in (200, 201) and reply.headers.get_content_type() == media_type):
                    return body
            connection.close()
        except (OSError, HTTPException, UnicodeError) as error:
            raise NoCollector(printable(f"no answer from a collector at {where}: {str(error)[:200]}")) from None
        hint = "; give --token-file or set FABRICWATCH_TOKEN" if status == 401 else ""
        raise InputError(printable(f"{where} answered HTTP {status}: {_detail(body if is_json else b'')}{hint}"))


def _detail(body: bytes) -> str:
    try:
        detail = json.loads(body)["detail"]
        return detail if isinstance(detail, str) else "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in detail)
    except (ValueError, LookupError, TypeError):
        return "is that a collector's HTTP address?"
