"""The sources that the config asks to be polled."""

import hashlib
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from collector.service.config import POLLED_KEYS, Config
from collector.sources.common.http import PolledSettings, open_client
from collector.sources.common.polling import Poller

_OF_ACCESS = {"ca", "cert", "key", "token_file", "username", "password_file", "timeout_s"}


class Configured(NamedTuple):
    name: str  # in /readyz and the metrics
    settings: PolledSettings
    files: tuple[bytes, ...]  # those that a poller reads only once
    poller: Poller

    @property
    def key(self) -> str:
        """Equal on every shard that would read the same from the same server. A URL can hold a secret; this cannot."""
        return hashlib.sha256(self.settings.model_dump_json(exclude=_OF_ACCESS).encode()).hexdigest()[:32]

    def is_like(self, other: "Configured") -> bool:
        return (self.settings, self.files) == (other.settings, other.files)


def configured_pollers(config: Config, running: Sequence[Configured] = ()) -> list[Configured]:
    configured = []
    for kind in POLLED_KEYS:
        sources: Sequence[PolledSettings] = getattr(config, kind)
        for name, settings in zip(_names(kind, sources, running), sources, strict=True):
            poller = settings.poller(name)
            configured.append(Configured(name, settings, tuple(map(Path.read_bytes, settings.files())), poller))
    return configured


def check_credentials(config: Config) -> None:
    """Each poll reads them again, so a start does not need them."""
    for kind in POLLED_KEYS:
        for source in getattr(config, kind):
            open_client(source)


def _names(kind: str, sources: Sequence[PolledSettings], running: Sequence[Configured]) -> list[str]:
    """Devices are known by their source's name, so a source keeps it wherever it moves in the list.

    One that has been edited takes over a name that has fallen free, by preference that of the same URL.
    """
    free = {each.name: each.settings for each in running if each.name.rpartition("_")[0] == kind}
    in_use = set(free)
    unused = (f"{kind}_{number}" for number in count(1) if f"{kind}_{number}" not in in_use)
    names: dict[int, str] = {}
    for is_heir in (lambda new, old: new == old, lambda new, old: new.url == old.url, lambda new, old: True):
        for position, source in enumerate(sources):
            name = next((name for name, old in free.items() if is_heir(source, old)), None)
            if name and position not in names:
                names[position] = name
                del free[name]
    return [names.get(position) or next(unused) for position in range(len(sources))]
