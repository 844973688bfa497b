"""Secrets live in files of their own, so that no config, log or reply holds one."""

from pathlib import Path

from collector.model.errors import InputError


def read_secret(path: Path) -> str:
    secret = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    if not (secret and secret.isascii() and secret.isprintable()):
        raise InputError(f"{path} must hold one line of printable ASCII")
    return secret
