"""The one optional config file, and its overrides from the environment and the command line."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    create_model,
    field_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict, SettingsError

from collector.alerts.notify.settings import NotifySettings
from collector.detect.registry import DETECTORS
from collector.diagnose.drain import DrainSettings
from collector.documents import Section, explain, read_yaml
from collector.ingest.gnmi.settings import GnmiSettings
from collector.ingest.slurm.settings import SlurmSettings
from collector.model.address import DEFAULT_GRPC, DEFAULT_HTTP, split_address
from collector.model.errors import InputError
from collector.tuning import Tuning


def _checked_address(address: str) -> str:
    split_address(address)
    return address


def _listed(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


Address = Annotated[str, AfterValidator(_checked_address)]


class Tls(Section):
    cert: Path
    key: Path


class GrpcTls(Tls):
    client_ca: Path | None = None


class GrpcSettings(Section):
    listen: Address = DEFAULT_GRPC
    tls: GrpcTls | None = None
    # By a name in a client's certificate, patterns of the devices that it may report besides its own.
    identities: dict[str, tuple[str, ...]] = Field(default_factory=dict)


class HttpSettings(Section):
    listen: Address = DEFAULT_HTTP
    tls: Tls | None = None
    read_token_file: Path | None = None
    write_token_file: Path | None = None
    external_url: str = Field("", pattern=r"^(https?://\S+)?$")


class Limits(Section):
    devices: int = Field(50_000, ge=1)
    ports: int = Field(500_000, ge=1)


class MetricsSettings(Section):
    ports: Literal["auto", "all", "worst"] = "auto"


class RecordingSettings(Section):
    max_mb: int = Field(0, ge=0)


class BrokerTls(Section):
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None


class ClusterSettings(Section):
    role: Literal["shard", "diagnoser"]
    name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")
    servers: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_listed)] = Field(min_length=1)
    replicas: int = Field(3, ge=1, le=5)
    lease_s: float = Field(10, ge=2, le=60)
    tls: BrokerTls | None = None
    user: str = ""
    password_file: Path | None = None

    @field_validator("servers")
    @classmethod
    def _hold_no_secret(cls, servers: tuple[str, ...]) -> tuple[str, ...]:
        if any("@" in server for server in servers):
            raise ValueError("credentials go in user and password_file, not in a URL")
        return servers


_fields: dict[str, Any] = {each.name: (each.settings_type, each.settings_type()) for each in DETECTORS}
_DetectorSettings = create_model("Detectors", __base__=Section, **_fields)


class Config(Section):
    data_dir: Path = Path("fabricwatch-data")
    topology: Annotated[tuple[Path, ...], NoDecode, BeforeValidator(_listed)] = ()
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], BeforeValidator(lambda text: str(text).lower())
    ] = "info"
    insecure: bool = False
    retention_days: float = Field(90, gt=0)
    grpc: GrpcSettings = GrpcSettings()
    http: HttpSettings = HttpSettings()
    gnmi: GnmiSettings = GnmiSettings()
    limits: Limits = Limits()
    metrics: MetricsSettings = MetricsSettings()
    recording: RecordingSettings = RecordingSettings()
    notify: NotifySettings = NotifySettings()
    slurm: SlurmSettings = SlurmSettings()
    drain: DrainSettings = DrainSettings()
    cluster: ClusterSettings | None = None
    detectors: dict[str, Any] = Field(default_factory=dict)

    @field_validator("detectors")
    @classmethod
    def _by_name(cls, given: dict[str, Any]) -> dict[str, Tuning]:
        return dict(_DetectorSettings.model_validate(given))


def load_config(path: Path | None = None, flags: dict[str, Any] | None = None) -> Config:
    """Flags outrank FABRICWATCH_* variables, which outrank the file."""
    document = (read_yaml(path) if path else None) or {}
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected lines of the form `key: value`, as in docs/configuration.md")
    try:
        environment = EnvSettingsSource(_Environment)()
    except SettingsError as error:
        raise InputError(f"a FABRICWATCH_ variable is not valid JSON: {error}") from None
    source = " or ".join([str(path)] * bool(path) + ["environment"] * bool(environment)) or "settings"
    try:
        return Config.model_validate(_merged(_merged(_merged({}, document), environment), flags or {}))
    except ValidationError as error:
        raise explain(error, source, tuple(_keys(Config, _DetectorSettings))) from None


class _Environment(BaseSettings, Config):
    model_config = SettingsConfigDict(env_prefix="FABRICWATCH_", env_nested_delimiter="__")


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """A key with nothing after it, as when all below it is commented out, is as good as absent."""
    merged = dict(base)
    for key, value in over.items():
        if isinstance(value, dict):
            inner = _merged(base[key] if isinstance(base.get(key), dict) else {}, value)
            merged |= {key: inner} if inner else {}
        elif value is not None:
            merged[key] = value
    return merged


def _keys(*models: Any) -> Iterator[str]:
    for model in models:
        if isinstance(model, type) and issubclass(model, BaseModel):
            yield from model.model_fields
            yield from _keys(*(field.annotation for field in model.model_fields.values()))
        else:
            yield from _keys(*getattr(model, "__args__", ()))
