"""The `gnmi` key of the config."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from collector.model.address import split_address
from collector.model.catalogue import Role
from collector.model.errors import InputError
from collector.model.samples import DEFAULT_INTERVAL_S, MAX_INTERVAL_S, MAX_NAME_LENGTH, MIN_INTERVAL_S
from collector.parsing.documents import ClientTls, Section, explain
from collector.parsing.names import is_label
from collector.topology.names import device_key, same_device

_EXCLUDES = {"plaintext": "tls", "tls": "plaintext", "password_env": "password_file", "password_file": "password_env"}


class TargetTls(ClientTls):
    """Without `ca`, the target's certificate must come from a public authority."""

    # The name in the target's certificate, where that is not the host of `address`.
    server_name: str = ""

    @model_validator(mode="after")
    def _certificate_has_its_key(self) -> Self:
        if self.cert and not self.key:
            raise ValueError("cert and key go together")
        return self


class Target(Section):
    """One switch. The config holds only the path of its password, so that no repr or error can show it."""

    name: str = Field(min_length=1, max_length=MAX_NAME_LENGTH)
    address: str
    profile: str = "openconfig"
    interval_s: float = Field(DEFAULT_INTERVAL_S, ge=MIN_INTERVAL_S, le=MAX_INTERVAL_S)
    tls: TargetTls = TargetTls()
    plaintext: bool = False
    username: str = ""
    password_env: str = ""
    password_file: Path | None = None
    # The `target` field of the request, where one address serves several switches.
    path_target: str = ""
    role: Role | None = None
    rack: str = Field("", max_length=MAX_NAME_LENGTH)
    fabric: str = Field("", max_length=MAX_NAME_LENGTH)

    @field_validator("name")
    @classmethod
    def _is_printable(cls, name: str) -> str:
        if not name.strip() or not is_label(name):
            raise ValueError("must be printable text")
        return name.strip()

    @field_validator("address")
    @classmethod
    def _is_address(cls, address: str) -> str:
        if "@" in address:
            raise ValueError("must be HOST:PORT; credentials go in username and password_env or password_file")
        split_address(address)
        return address

    @model_validator(mode="before")
    @classmethod
    def _has_no_password(cls, given: object) -> object:
        if isinstance(given, dict) and "password" in given:
            raise ValueError("the config takes no password: give password_env or password_file")
        return given

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.plaintext and self.tls != TargetTls():
            raise ValueError("plaintext and tls exclude each other")
        if self.password_env and self.password_file:
            raise ValueError("give password_env or password_file, not both")
        if (self.password_env or self.password_file) and not self.username:
            raise ValueError("a password needs a username")
        return self


class TargetList(Section):
    defaults: dict[str, Any] = Field(default_factory=dict)  # a target's keys, for each that does not give its own
    targets: tuple[Target, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and isinstance(defaults := given.get("defaults"), dict)):
            return given
        _check_defaults(defaults)
        if not isinstance(targets := given.get("targets"), list | tuple):
            return given
        return given | {"targets": [with_defaults(target, defaults) for target in targets]}

    @field_validator("targets")
    @classmethod
    def _names_differ(cls, targets: tuple[Target, ...]) -> tuple[Target, ...]:
        check_names_differ(targets)
        return targets


class GnmiSettings(TargetList):
    target_files: tuple[Path, ...] = ()
    # The site's own profiles. Each is named after its file: `my-eos.yaml` is the profile `my-eos`.
    profile_files: tuple[Path, ...] = ()


def with_defaults(own: Any, defaults: dict[str, Any]) -> Any:
    """A target that has its own way to connect or to log in does not inherit the other way too."""
    if not isinstance(own, dict):
        return own
    own = {key: value for key, value in own.items() if value is not None}
    excluded = {other for key, other in _EXCLUDES.items() if own.get(key)}
    merged = {key: value for key, value in defaults.items() if key not in excluded} | own
    if isinstance(own.get("tls"), dict) and isinstance(defaults.get("tls"), dict):
        merged["tls"] = defaults["tls"] | own["tls"]
    return merged


def check_names_differ(targets: Sequence[Target]) -> None:
    keys = Counter(device_key(target.name) for target in targets)
    alike = [target.name for target in targets if keys[device_key(target.name)] > 1]
    for index, name in enumerate(alike):
        if any(same_device(name, other) for other in alike[:index]):
            raise InputError(f"{name} is listed twice")


def _check_defaults(defaults: dict[str, Any]) -> None:
    """Here, or one mistake would be reported for every target."""
    if defaults.keys() & {"name", "address"}:
        raise ValueError("defaults: each target needs a name and an address of its own")
    try:
        Target.model_validate({"name": "any", "address": "any:1", "username": "any"} | defaults)
    except ValidationError as error:
        raise explain(error, "defaults", tuple(Target.model_fields)) from None
