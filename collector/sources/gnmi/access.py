"""The channel to a target and its login. Files are read for each connection, so a rotated secret needs no restart."""

import base64
import os
import ssl
from pathlib import Path

import grpc

from collector.model.errors import InputError
from collector.sources.gnmi.settings import Target

MAX_MESSAGE_BYTES = 16 << 20
_CHANNEL_OPTIONS: list[tuple[str, int | str]] = [
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.enable_retries", 0),
]


class Access:
    def __init__(self, target: Target) -> None:
        self._target = target
        try:
            self._password = _password(target)
            self._credentials = None if target.plaintext else _credentials(target)
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None
        if not all(text.isascii() and text.isprintable() for text in (target.username, self._password)):
            raise InputError("gRPC can carry only printable ASCII as username and password")
        self._basic = base64.b64encode(f"{target.username}:{self._password}".encode()).decode()

    def channel(self) -> grpc.aio.Channel:
        address = f"dns:///{self._target.address}"
        if self._credentials is None:
            return grpc.aio.insecure_channel(address, _CHANNEL_OPTIONS)
        name = self._target.tls.server_name
        override = [("grpc.ssl_target_name_override", name)] if name else []
        return grpc.aio.secure_channel(address, self._credentials, [*_CHANNEL_OPTIONS, *override])

    def metadata(self, basic_auth: bool) -> tuple[tuple[str, str], ...]:
        login = [("username", self._target.username), ("password", self._password)]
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


def _credentials(target: Target) -> grpc.ChannelCredentials:
    tls = target.tls
    ca, key, cert = (_read(path) for path in (tls.ca, tls.key, tls.cert))
    # gRPC would say only that the handshake failed.
    check = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if tls.ca:
            check.load_verify_locations(tls.ca)
    except ssl.SSLError:
        raise InputError(f"{tls.ca} holds no PEM certificate") from None
    try:
        if tls.cert:
            check.load_cert_chain(tls.cert, tls.key, password="")
    except ssl.SSLError:
        raise InputError(f"{tls.cert} and {tls.key} are not a PEM certificate and its unencrypted key") from None
    return grpc.ssl_channel_credentials(ca, key, cert)


def _read(path: Path | None) -> bytes | None:
    return path.read_bytes() if path else None
