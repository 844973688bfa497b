"""One name for each reporting device, however its source spells it from day to day.

A device keeps the first spelling under which it reported, so its baselines, metrics and alerts stay together. Its
longest spelling rides along as an alias, into checkpoints and across shards. That is how `gpu7`, once it has been
`gpu7.east.example`, is told from `gpu7.west.example`.
"""

from dataclasses import dataclass, replace

from collector.model.samples import MAX_DEVICE_ALIASES, Declaration
from collector.topology.names import NameIndex, device_key, longest_spelling, plain_name, same_device


def full_name(declaration: Declaration) -> str:
    return longest_spelling(declaration.device, declaration.aliases)


def answers_to(declaration: Declaration, name: str, planned_as: str) -> bool:
    """Whether the device is the one that the plan calls `planned_as`, going by that name or one of its aliases."""
    full = full_name(declaration)
    if device_key(planned_as) == device_key(full) and not same_device(planned_as, full):
        return False  # a namesake in another domain
    return any(same_device(name, own) for own in (full, *declaration.aliases))


def named(declaration: Declaration, name: str, full: str) -> Declaration:
    """The same object, if it has that name and full name already."""
    if (name, full) == (declaration.device, full_name(declaration)):
        return declaration
    others = [alias for alias in declaration.aliases if not same_device(alias, name)]
    aliases = others if full == name else [full, *others]
    return replace(declaration, device=name, aliases=tuple(aliases[:MAX_DEVICE_ALIASES]))


@dataclass(slots=True)
class _Identity:
    given: Declaration  # as its source last sent it
    settled: Declaration


class Identities:
    """Only spellings of a name join two declarations. An alias such as a GUID never does, as anyone can claim one."""

    def __init__(self) -> None:
        self._index = NameIndex[_Identity]()
        self._by_spelling: dict[str, _Identity] = {}

    def resolve(self, declaration: Declaration) -> Declaration:
        """The declaration under the name that its device has, or would get. Nothing is remembered."""
        full = full_name(declaration)
        if known := self._index.named(full):
            name = known.settled.device
            return named(declaration, name, longest_spelling(full_name(known.settled), [full]))
        namesakes = self._index.candidates(declaration.device)
        is_taken = any(plain_name(each.settled.device) == plain_name(declaration.device) for each in namesakes)
        return named(declaration, full if is_taken else declaration.device, full)

    def settle(self, declaration: Declaration) -> Declaration:
        """Resolve and remember. The same object in gives the same object out, for one look-up."""
        known = self._by_spelling.get(declaration.device)
        if known and known.given is declaration:
            return known.settled
        identity = _Identity(declaration, settled := self.resolve(declaration))
        self.forget(settled.device)
        self._index.add(settled.device, identity, full_name=full_name(settled))
        self._by_spelling[declaration.device] = identity
        return settled

    def find(self, spelling: str) -> Declaration | None:
        """The latest declaration of the device that goes by this name."""
        known = self._index.exact(spelling) or self._index.named(spelling)
        return known.settled if known else None

    def forget(self, name: str) -> None:
        if known := self._index.exact(name):
            self._index.remove(name)
            if self._by_spelling.get(known.given.device) is known:
                del self._by_spelling[known.given.device]
