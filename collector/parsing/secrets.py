"""Secrets live in files of their own, so that no config, log or reply holds one."""

import ssl
from pathlib import Path

from collector.model.errors import InputError


def read_secret(path: Path) -> str:
    secret = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    if not (secret and secret.isascii() and secret.isprintable()):
        raise InputError(f"{path} must hold one line of printable ASCII")
    return secret


def trusting(ca: Path | None) -> ssl.SSLContext:
    """For a client. Without `ca` it trusts the system's authorities."""
    try:
        return ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise InputError(f"{ca} is not a readable PEM certificate: {error.strerror}") from None
