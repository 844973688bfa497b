"""The part of the config that picks out ports by name, for overrides and for `ignore`."""

from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from collector.model.samples import Declaration
from collector.parsing.documents import Section
from collector.topology.identity import full_name
from collector.topology.patterns import device_pattern, port_pattern, rack_pattern


class Names(NamedTuple):
    """Patterns, as silences have them. None fits everything."""

    device: str | None = None
    port: str | None = None
    fabric: str | None = None

    def fit_device(self, name: str, fabric: str) -> bool:
        if self.fabric is not None and not (fabric and rack_pattern(self.fabric).matches(fabric)):
            return False
        return self.device is None or device_pattern(self.device).matches(name)

    def fit_port(self, name: str) -> bool:
        return self.port is None or port_pattern(self.port).matches(name)

    def fit_declared(self, declaration: Declaration) -> list[bool]:
        """By port."""
        is_device = self.fit_device(full_name(declaration), declaration.fabric)
        return [is_device and self.fit_port(port.name) for port in declaration.ports]


def _joined(given: Any) -> Any:
    return ",".join(map(str, given)) if isinstance(given, list) else given


def _well_formed(text: str) -> str:
    rack_pattern(text)  # all kinds of pattern have one syntax
    return text


_Pattern = Annotated[str, BeforeValidator(_joined), AfterValidator(_well_formed)]


class Selector(Section):
    device: _Pattern | None = None
    port: _Pattern | None = None
    fabric: _Pattern | None = None

    @model_validator(mode="before")
    @classmethod
    def _has_no_blank(cls, given: Any) -> Any:
        """Elsewhere a key with nothing after it counts as absent. Here that would select every port."""
        for key in Names._fields if isinstance(given, dict) else ():
            if key in given and given[key] is None:
                raise ValueError(f"{key} has nothing after it; give a name or a pattern, or leave the key out")
        return given

    @cached_property
    def names(self) -> Names | None:
        names = Names(self.device, self.port, self.fabric)
        return None if names == Names() else names


class Ignored(Selector):
    """An entry of `ignore`. Without `port` it takes in the whole device."""

    reason: str = Field("", max_length=200)

    @model_validator(mode="after")
    def _selects_something(self) -> Self:
        if self.names is None:
            raise ValueError("give a device, a port or a fabric")
        return self
