"""The sources that the config asks to be polled."""

import hashlib
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from collector.service.config import Config
from collector.sources.common.http import HttpSource, open_client
from collector.sources.common.polling import Poller
from collector.sources.infiniband.ufm_settings import UfmSettings
from collector.sources.prometheus.settings import PrometheusSettings

_OF_ACCESS = {"ca", "cert", "key", "token_file", "username", "password_file", "timeout_s"}


class Configured(NamedTuple):
    name: str  # in /readyz and the metrics
    settings: HttpSource
    files: tuple[bytes, ...]  # those that a poller reads only once
    poller: Poller

    @property
    def key(self) -> str:
        """Equal on every shard that would read the same from the same server. A URL can hold a secret; this cannot."""
        return hashlib.sha256(self.settings.model_dump_json(exclude=_OF_ACCESS).encode()).hexdigest()[:32]

    def is_like(self, other: "Configured") -> bool:
        return (self.settings, self.files) == (other.settings, other.files)


def configured_pollers(config: Config, running: Sequence[Configured] = ()) -> list[Configured]:
    """Only the readers that are in use are loaded."""
    return [
        *map(_prometheus, _names("prometheus", config.prometheus, running), config.prometheus),
        *map(_ufm, _names("ufm", config.ufm, running), config.ufm),
    ]


def check_credentials(config: Config) -> None:
    """Each poll reads them again, so a start does not need them."""
    for source in (*config.prometheus, *config.ufm):
        open_client(source)


def _prometheus(name: str, settings: PrometheusSettings) -> Configured:
    from collector.sources.prometheus.poller import PrometheusPoller
    from collector.sources.prometheus.server_clock import OnServerClock

    poller = OnServerClock(PrometheusPoller(settings, name), settings)
    return Configured(name, settings, _contents(*settings.mappings), poller)


def _ufm(name: str, settings: UfmSettings) -> Configured:
    from collector.sources.infiniband.ufm_poller import UfmPoller

    return Configured(name, settings, _contents(settings.node_name_map), UfmPoller(settings, name))


def _contents(*paths: Path | None) -> tuple[bytes, ...]:
    return tuple(path.read_bytes() for path in paths if path)


def _names(kind: str, sources: Sequence[HttpSource], running: Sequence[Configured]) -> list[str]:
    """Devices are known by their source's name, so a source keeps it wherever it moves in the list.

    One that has been edited takes over a name that has fallen free, by preference that of the same URL.
    """
    free = {each.name: each.settings for each in running if each.name.startswith(kind)}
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
