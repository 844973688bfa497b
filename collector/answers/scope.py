"""What the patterns of a silence cover, among the devices that are known."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from collector.alerting.aliases import Aliases
from collector.answers.inventory import Inventory
from collector.model.errors import InputError
from collector.topology.patterns import device_pattern, port_pattern, rack_pattern

PATTERNS = {"device": device_pattern, "port": port_pattern, "rack": rack_pattern}
_MOST_NAMED = 5


def is_doubtful(patterns: Mapping[str, str | None]) -> bool:
    """If not, `Scope.check` would pass, and the fabric need not be copied for it."""
    return any(text and (_fault(field, text) or len(text.split()) > 1) for field, text in patterns.items())


class QueryScope:
    def __init__(self, inventory: Inventory, aliases: Aliases) -> None:
        self._inventory, self._aliases = inventory, aliases

    def check(self, patterns: Mapping[str, str | None]) -> None:
        """A real name may hold a space or a stray bracket, so only the fabric can tell one from a slip."""
        for field, text in patterns.items():
            if not (text and is_doubtful({field: text})):
                continue
            if any(name.lower() == text.strip().lower() for name in self._names(field)):
                continue
            if fault := _fault(field, text):
                raise InputError(f"{field}: {fault}")
            if not self._fits_any(field, text) and all(self._fits_any(field, word) for word in text.split()):
                raise InputError(f"{field}: put commas between the names, as in {','.join(text.split()[:2])}")

    def count(self, device: str | None, port: str | None, rack: str | None) -> dict[str, Any]:
        inventory, names, ports = self._inventory, [], 0
        is_wanted = cache(port_pattern(port or "*", True).matches)  # few names, on many devices
        for index, member in inventory.members.items():
            if device and not device_pattern(device, True).matches(*self._aliases.names_of(member.name)):
                continue
            if rack and not (member.rack and rack_pattern(rack, True).matches(member.rack)):
                continue
            wanted = sum(is_wanted(inventory.port_names[row]) for row in inventory.rows_of(index)) if port else 0
            if wanted or not port:
                names.append(member.name)
                ports += wanted
        return {"devices": len(names), "names": names[:_MOST_NAMED], "ports": ports if port else None}

    def _fits_any(self, field: str, text: str) -> bool:
        return any(map(PATTERNS[field](text, True).matches, self._names(field)))

    def _names(self, field: str) -> Iterator[str]:
        if field == "port":
            yield from set(self._inventory.port_names)
            return
        for member in self._inventory.members.values():
            yield from self._aliases.names_of(member.name) if field == "device" else filter(None, [member.rack])


def _fault(field: str, text: str) -> str | None:
    try:
        PATTERNS[field](text)
    except InputError as error:
        return str(error)
    return None
