"""Which keys of the config a running daemon can take anew."""

from typing import Any, TypeVar

from pydantic import BaseModel

from collector.service.config import POLLED_KEYS, Config

_Section = TypeVar("_Section", bound=BaseModel)

# With all that is below them. Any other key needs a restart, which is thus what a new key gets until it is listed.
_RELOADED = frozenset(
    {
        *("gnmi", *POLLED_KEYS, "notify", "detectors", "ignore", "drain"),
        *("limits", "log_level", "metrics", "retention_days"),
        *("grpc.identities", "http.read_token_file", "http.write_token_file"),
    }
)
# These may take another value, but what they switch on cannot start or stop.
_RELOADED_WHILE_SET = frozenset(
    {"grpc.tls.cert", "grpc.tls.key", "grpc.tls.client_ca", "http.tls.cert", "http.tls.key", "history.max_mb"}
)


def reloadable(running: Config, wanted: Config) -> tuple[Config, list[str]]:
    """`wanted` as far as it can be had without a restart, and the keys in which it cannot."""
    waiting: list[str] = []
    return _merged(running, wanted, "", waiting), waiting


def _merged(running: _Section, wanted: _Section, prefix: str, waiting: list[str]) -> _Section:
    taken: dict[str, Any] = {}
    for name in type(running).model_fields:
        key, old, new = prefix + name, getattr(running, name), getattr(wanted, name)
        if key in _RELOADED or (key in _RELOADED_WHILE_SET and old and new):
            taken[name] = new
        elif isinstance(old, BaseModel) and isinstance(new, BaseModel):
            taken[name] = _merged(old, new, f"{key}.", waiting)
        elif old != new:
            waiting.append(key)
    return running.model_copy(update=taken)
