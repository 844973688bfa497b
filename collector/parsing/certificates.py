"""A listener's certificate and key."""

import ssl

from collector.model.errors import InputError
from collector.parsing.documents import ServerTls


def serving(tls: ServerTls, key: str) -> ssl.SSLContext:
    """`key` is the config's, for the message."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(tls.cert, tls.key, password="")  # or OpenSSL asks for one on the terminal
    except OSError as error:
        files = f"{tls.cert}, {tls.key}"
        raise InputError(f"{key} is not a readable PEM certificate and key ({files}): {error.strerror}") from None
    return context
