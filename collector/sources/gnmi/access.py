"""The TLS of a target and its login. Files are read for each connection, so a rotated secret needs no restart."""

import base64
import os

from collector.model.errors import InputError
from collector.parsing.certificates import connecting
from collector.sources.gnmi.dialing import Tls
from collector.sources.gnmi.settings import Target


class Access:
    def __init__(self, target: Target) -> None:
        self._username = target.username
        try:
            self._password = _password(target)
            self.tls = None if target.plaintext else _tls(target)
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None
        if not all(text.isascii() and text.isprintable() for text in (target.username, self._password)):
            raise InputError("gRPC can carry only printable ASCII as username and password")
        if target.username.startswith(" ") or self._password.startswith(" "):
            raise InputError("HTTP/2 cannot carry a username or password that starts with a space")
        self._basic = base64.b64encode(f"{target.username}:{self._password}".encode()).decode()

    def metadata(self, basic_auth: bool) -> tuple[tuple[str, str], ...]:
        login = [("username", self._username), ("password", self._password)]
        if basic_auth and self._password:
            login.append(("authorization", f"Basic {self._basic}"))
        return tuple((key, value) for key, value in login if value)

    def redact(self, text: str) -> str:
        """A target may quote the login in its error."""
        return text.replace(self._basic, "***").replace(self._password, "***") if self._password else text


def _password(target: Target) -> str:
    if target.password_file:
        password = target.password_file.read_text("utf-8-sig", "replace").rstrip("\r\n")
        if not password:
            raise InputError(f"{target.password_file} is empty")
        return password
    if target.password_env and not os.environ.get(target.password_env):
        raise InputError(f"the environment variable {target.password_env} is not set")
    return os.environ[target.password_env] if target.password_env else ""


def _tls(target: Target) -> Tls:
    tls = target.tls
    ca, key, cert = (path.read_bytes() if path else None for path in (tls.ca, tls.key, tls.cert))
    # Otherwise a bad file would show only in a handshake, and without its name.
    connecting(tls, "tls.cert", system_authorities=False)
    return Tls(ca, cert, key, tls.server_name)
