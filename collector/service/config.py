"""The one optional config file, and its overrides from the environment and the command line."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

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

from collector.alerting.notify.settings import NotifySettings
from collector.engine.alerts.drain import DrainSettings
from collector.engine.detectors.registry import DETECTORS
from collector.engine.selectors import Ignored
from collector.engine.tuning import Tuning
from collector.model.address import DEFAULT_HTTP
from collector.model.errors import InputError
from collector.parsing.documents import ONE_OR_MORE, Address, ClientTls, Section, ServerTls, explain, read_yaml
from collector.sources.agents.settings import AgentLimits, GrpcSettings
from collector.sources.common.http import PolledSettings
from collector.sources.gnmi.settings import GnmiSettings
from collector.sources.infiniband.ufm_settings import UfmSettings
from collector.sources.jobs.settings import KubernetesSettings, SlurmSettings
from collector.sources.prometheus.settings import PrometheusSettings

log = logging.getLogger(__name__)


def _listed(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


_Source = TypeVar("_Source", bound=PolledSettings)
_Polled = Annotated[tuple[_Source, ...], NoDecode, ONE_OR_MORE, "polled"]
_HomePath = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)))]  # noqa: PTH111 (never raises)


class HttpSettings(Section):
    listen: Address = DEFAULT_HTTP
    tls: ServerTls | None = None
    read_token_file: Path | None = None
    write_token_file: Path | None = None
    external_url: str = Field("", pattern=r"^(https?://\S+)?$")


class MetricsSettings(Section):
    ports: Literal["auto", "all", "worst"] = "auto"


class RecordingSettings(Section):
    max_mb: int = Field(0, ge=0)


class HistorySettings(Section):
    max_mb: int = Field(20_480, ge=0)


class RepairSettings(Section):
    soak_s: float = Field(3600, gt=0, le=30 * 86_400)
    settle_s: float = Field(300, ge=0, le=86_400)


class ClusterSettings(Section):
    role: Literal["shard", "diagnoser"]
    name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")
    servers: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_listed)] = Field(min_length=1)
    failover_group: str = Field("", pattern=r"^[A-Za-z0-9_-]{0,64}$")
    replicas: int = Field(3, ge=1, le=5)
    lease_s: float = Field(10, ge=2, le=60)
    tls: ClientTls | None = None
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
    data_dir: _HomePath = Path("fabricwatch-data")
    topology: Annotated[tuple[_HomePath, ...], NoDecode, BeforeValidator(_listed)] = ()
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], BeforeValidator(lambda text: str(text).lower())
    ] = "info"
    insecure: bool = False
    retention_days: float = Field(90, gt=0)
    grpc: GrpcSettings = GrpcSettings()
    http: HttpSettings = HttpSettings()
    gnmi: GnmiSettings = GnmiSettings()
    prometheus: _Polled[PrometheusSettings] = ()
    ufm: _Polled[UfmSettings] = ()
    limits: AgentLimits = AgentLimits()
    metrics: MetricsSettings = MetricsSettings()
    recording: RecordingSettings = RecordingSettings()
    history: HistorySettings = HistorySettings()
    notify: NotifySettings = NotifySettings()
    slurm: SlurmSettings = SlurmSettings()
    kubernetes: KubernetesSettings = KubernetesSettings()
    drain: DrainSettings = DrainSettings()
    repairs: RepairSettings = RepairSettings()
    cluster: ClusterSettings | None = None
    ignore: tuple[Ignored, ...] = ()
    detectors: dict[str, Any] = Field(default_factory=dict)

    @property
    def retention_s(self) -> float:
        return self.retention_days * 86_400

    @field_validator("detectors")
    @classmethod
    def _by_name(cls, given: dict[str, Any]) -> dict[str, Tuning]:
        return dict(_DetectorSettings.model_validate(given))


POLLED_KEYS = tuple(key for key, field in Config.model_fields.items() if "polled" in field.metadata)


def load_config(path: Path | None = None, flags: dict[str, Any] | None = None) -> Config:
    """Flags outrank FABRICWATCH_* variables, which outrank the file."""
    document = (read_yaml(path) if path else None) or {}
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected lines of the form `key: value`, as in docs/configuration.md")
    try:
        environment = EnvSettingsSource(_Environment)()
    except SettingsError as error:
        raise InputError(f"a FABRICWATCH_ variable is not valid JSON: {error}") from None
    _warn_of_single_underscores()
    source = " or ".join([str(path)] * bool(path) + ["environment"] * bool(environment)) or "settings"
    try:
        return Config.model_validate(_merged(_merged(_merged({}, document), environment), flags or {}))
    except ValidationError as error:
        known = {key.rpartition(".")[2] for model in (Config, _DetectorSettings) for key in config_keys(model)}
        raise explain(error, source, tuple(sorted(known))) from None


class _Environment(BaseSettings, Config):
    model_config = SettingsConfigDict(env_prefix="FABRICWATCH_", env_nested_delimiter="__", env_ignore_empty=True)


def _warn_of_single_underscores() -> None:
    """Other unknown variables pass in silence: Kubernetes sets many for a Service that is called fabricwatch."""
    names = {f"FABRICWATCH_{key.replace('.', '__')}".upper() for key in config_keys()}
    meant = {name.replace("__", "_"): name for name in names}
    for name in os.environ.keys() - names:
        if right := meant.get(name.replace("__", "_")):
            log.warning("%s is ignored; did you mean %s?", name, right)


def config_keys(model: Any = Config, prefix: str = "") -> Iterator[str]:
    """Every key with its sections, as in `grpc.tls.cert`."""
    if isinstance(model, type) and issubclass(model, BaseModel):
        for name, field in model.model_fields.items():
            yield prefix + name
            yield from config_keys(field.annotation, f"{prefix}{name}.")
    else:
        for each in getattr(model, "__args__", ()):
            yield from config_keys(each, prefix)


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """A key with nothing after it, as when all below it is commented out, is as good as absent."""
    merged = dict(base)
    for key, value in over.items():
        if isinstance(value, dict):
            # An empty section stays, since `tls: {}` asks for TLS. It does not hide a wrong value below it.
            below = base.get(key, {})
            inner = _merged(below if isinstance(below, dict) else {}, value)
            merged[key] = inner if inner or isinstance(below, dict) else below
        elif value is not None:
            merged[key] = value
    return merged
