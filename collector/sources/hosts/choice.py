"""Which of a host's ports the agent reports."""

from dataclasses import dataclass
from fnmatch import fnmatchcase


@dataclass(frozen=True, slots=True)
class PortChoice:
    """Shell patterns. Without any to include, all ports are included."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def admits(self, *names: str) -> bool:
        """`names` are all of one port."""
        is_included = not self.include or _any_matches(self.include, names)
        return is_included and not _any_matches(self.exclude, names)


def _any_matches(patterns: tuple[str, ...], names: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns for name in names)
