"""A detector's settings, which can differ by role, speed and domain, and by the names of devices and ports."""

import logging
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from collector.engine.selectors import Names, Selector
from collector.model.arrays import Bools, Floats, Ints
from collector.model.catalogue import Domain, Role
from collector.parsing.documents import Section, explain

log = logging.getLogger(__name__)

ROLE_CODES: dict[Role | None, int] = {None: 0} | {role: code for code, role in enumerate(Role, 1)}
DOMAIN_CODES: dict[Domain | None, int] = {None: 0} | {domain: code for code, domain in enumerate(Domain, 1)}
Hold = Annotated[float, Field(ge=0, le=86_400)]


class Traits(NamedTuple):
    """What overrides select on, for some ports."""

    role: Ints
    domain: Ints
    speed_gbps: Floats
    named: Callable[[Names], Bools]


class Scope(Selector):
    role: Role | None = None
    domain: Domain | None = None
    speed_gbps: float | None = None

    def covers(self, traits: Traits) -> Any:
        # A link of no stated domain is taken for the ordinary kind.
        domain = np.where(traits.domain == 0, DOMAIN_CODES[Domain.SCALE_OUT], traits.domain)
        return (
            (self.role is None or traits.role == ROLE_CODES[self.role])
            & (self.domain is None or domain == DOMAIN_CODES[self.domain])
            & (self.speed_gbps is None or traits.speed_gbps == self.speed_gbps)
            & (self.names is None or traits.named(self.names))
        )


class Tuning(Section):
    enabled: bool = True
    severity: Literal["auto", "warning", "critical"] = "auto"
    hold_s: Hold = 300
    overrides: tuple[dict[str, Any], ...] = ()
    built_in_overrides: ClassVar[tuple[dict[str, Any], ...]] = ()
    # Settings that are read with no port at hand, so that no override can reach them.
    same_everywhere: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="after")
    def _check_overrides(self) -> Self:
        try:
            _ = self._scoped
        except ValidationError as error:
            raise explain(error, "overrides", (*type(self).model_fields, *Scope.model_fields)) from None
        return self

    @cached_property
    def _scoped(self) -> dict[str, list[tuple[Scope, Any]]]:
        scoped: dict[str, list[tuple[Scope, Any]]] = {}
        for override in (*self.built_in_overrides, *self.overrides):
            scope = Scope.model_validate({key: value for key, value in override.items() if key in Scope.model_fields})
            values = {key: value for key, value in override.items() if key not in Scope.model_fields}
            checked = type(self).model_validate(values) if override in self.overrides else None
            for key, value in values.items():
                if key in (*self.same_everywhere, "overrides"):
                    _refuse_override(key, scope)
                else:
                    scoped.setdefault(key, []).append((scope, getattr(checked, key) if checked else value))
        return scoped

    def varies(self, key: str) -> bool:
        return key in self._scoped

    @property
    def ever_enabled(self) -> bool:
        return self.enabled or any(value for _, value in self._scoped.get("enabled", ()))

    def largest(self, key: str) -> Any:
        return max([getattr(self, key), *(value for _, value in self._scoped.get(key, ()))])

    def smallest(self, key: str) -> Any:
        return min([getattr(self, key), *(value for _, value in self._scoped.get(key, ()))])

    def value(self, key: str, traits: Callable[[], Traits]) -> Any:
        """One number where nothing overrides `key`, else one per port. The last matching override wins."""
        value = getattr(self, key)
        if key in self._scoped:
            ports = traits()
            for scope, special in self._scoped[key]:
                value = np.where(scope.covers(ports), special, value)
        return value


def _refuse_override(key: str, scope: Scope) -> None:
    problem = f"overrides: {key} cannot differ from place to place; set it for the whole detector"
    if scope.names:
        raise ValueError(problem)
    log.warning("%s", problem)  # a config that an earlier release took must still load
