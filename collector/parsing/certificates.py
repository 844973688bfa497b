"""The PEM files of TLS, for a listener and for a client."""

import ssl
from pathlib import Path
from typing import TYPE_CHECKING

from collector.model.errors import InputError

if TYPE_CHECKING:  # the commands that only ask a collector start without pydantic
    from collector.parsing.documents import ClientTls, ServerTls


def serving(tls: "ServerTls", setting: str) -> ssl.SSLContext:
    """`setting` names the config's key in an error."""
    return _presenting(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), tls, setting)


def connecting(tls: "ClientTls", setting: str = "cert", system_authorities: bool = True) -> ssl.SSLContext:
    """Loading the system's authorities takes a while, so leave them out where the context will verify nobody."""
    context = trusting(tls.ca) if tls.ca or system_authorities else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return _presenting(context, tls, setting)


def trusting(ca: Path | None) -> ssl.SSLContext:
    """Without `ca` it trusts the system's authorities."""
    try:
        return ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise InputError(f"{ca} is not a readable PEM certificate: {error.strerror}") from None


def _presenting(context: ssl.SSLContext, tls: "ClientTls | ServerTls", setting: str) -> ssl.SSLContext:
    try:
        if tls.cert:
            context.load_cert_chain(tls.cert, tls.key, password="")  # or OpenSSL asks for one on the terminal
    except OSError as error:
        cause = f"({tls.cert}, {tls.key or tls.cert}): {error.strerror}"
        raise InputError(f"{setting} is not a readable PEM certificate and unencrypted key {cause}") from None
    return context
