"""How libcurl reaches a target, and whom it believes to be that target."""

import ipaddress
import os
import re
from contextlib import closing, suppress
from typing import NamedTuple
from urllib.parse import quote

import certifi
import pycurl

from collector.model.address import join_address, split_address
from collector.sources.gnmi.transfer import Options, Transfer

_CONNECT_S = 20
# Those that HTTP/2 allows. Level 1 admits the 1,024-bit keys of old switches, as gRPC's own clients do.
_CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20:@SECLEVEL=1"
_HOST_NAME = re.compile(r"[A-Za-z0-9_.-]+")
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):\d+")
# OpenSSL's one-line form, which quotes a value that holds a separator.
_SUBJECT_PART = re.compile(r'([\w.]+) ?= ?(?:"((?:[^"\\]|\\.)*)"|((?:[^,+\\]|\\.)*))')


class Tls(NamedTuple):
    """PEM. Without `ca`, the public authorities."""

    ca: bytes | None = None
    cert: bytes | None = None
    key: bytes | None = None
    server_name: str = ""


def dial_options(address: str, tls: Tls | None, path: str) -> Options:
    host, port = split_address(address)
    # libcurl expects the URL's host in the certificate, wherever it is told to connect.
    name = _expected_name(host, tls)
    if not (_HOST_NAME.fullmatch(name) or _ip_address(name)):
        name = f"any{name[1:]}" if name.startswith("*.") and _HOST_NAME.fullmatch(name[1:]) else "unnamed.invalid"
    options: Options = {
        pycurl.URL: f"{'https' if tls else 'http'}://{join_address(quote(name, safe=':'), port)}{path}",
        pycurl.CONNECT_TO: [f"::{join_address(quote(host, safe=':'), port)}"],
        pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE,
        pycurl.CONNECTTIMEOUT: _CONNECT_S,
        pycurl.TCP_KEEPALIVE: True,
        pycurl.NOSIGNAL: True,
        # An empty option keeps libcurl from reading variables of its own.
        pycurl.PROXY: os.fsencode(_proxy_for(host)),
        pycurl.NOPROXY: "",
        pycurl.HTTPPROXYTUNNEL: True,
    }
    if tls:
        options |= _trusting(tls.ca) | {pycurl.SSL_CIPHER_LIST: _CIPHERS}
    if tls and tls.cert:
        options |= {pycurl.SSLCERT_BLOB: tls.cert, pycurl.SSLKEY_BLOB: tls.key}
    return options


async def trust_by_common_name(address: str, tls: Tls) -> Options | None:
    """Many switches make certificates that name them in the subject alone, which libcurl does not look at.

    A handshake that sends no request fetches the certificate, checked against the authority. If it has the name, the
    options that are returned accept that one certificate.
    """
    options = {pycurl.CONNECT_ONLY: True, pycurl.OPT_CERTINFO: True, pycurl.SSL_VERIFYHOST: 0}
    with closing(Transfer(dial_options(address, tls, "/") | options)) as handshake:
        while not handshake.ended:
            await handshake.advance()
        fields = {} if handshake.failure else handshake.peer_certificate()
    if "Cert" not in fields or "X509v3 Subject Alternative Name" in fields:
        return None
    name = _expected_name(split_address(address)[0], tls).lower()
    _, dot, domain = name.partition(".")
    accepted = {name, f"*.{domain}"} if dot and not _ip_address(name) else {name}
    parts = _SUBJECT_PART.findall(fields.get("Subject", ""))
    if accepted.isdisjoint((quoted or bare).strip().lower() for kind, quoted, bare in parts if kind == "CN"):
        return None
    return _trusting(fields["Cert"].encode()) | {pycurl.SSL_VERIFYHOST: 0}


def _expected_name(host: str, tls: Tls | None) -> str:
    name = tls.server_name if tls and tls.server_name else host
    with_port = _WITH_PORT.fullmatch(name)
    return (with_port[1] if with_port else name).strip("[]")


def _trusting(ca: bytes | None) -> Options:
    """libcurl's built-in file and folder are cleared, or the system's authorities would count too."""
    if ca:
        return {pycurl.CAPATH: None, pycurl.CAINFO: None, pycurl.CAINFO_BLOB: ca}
    roots = os.environ.get("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH") or certifi.where()
    return {pycurl.CAPATH: None, pycurl.CAINFO: os.fsencode(roots)}


def _proxy_for(host: str) -> str:
    """By the variables of gRPC's own clients. libcurl would look among the exceptions for the URL's host."""
    host, address = host.lower(), _ip_address(host)
    for exception in _first_variable("no_grpc_proxy", "no_proxy").lower().replace(",", " ").split():
        with suppress(ValueError):
            if host.endswith(exception) or (address and address in ipaddress.ip_network(exception, strict=False)):
                return ""
    return _first_variable("grpc_proxy", "https_proxy", "http_proxy")


def _first_variable(*names: str) -> str:
    return next((os.environ[name] for name in names if name in os.environ), "")


def _ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
