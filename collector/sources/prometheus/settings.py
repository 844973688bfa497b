"""One entry of the `prometheus` key of the config."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from collector.sources.common.http import PolledSettings
from collector.sources.common.polling import Poller

LabelName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class PrometheusSettings(PolledSettings):
    labels: dict[LabelName, str] = Field(default_factory=dict)
    device_label: LabelName | None = None
    cluster_labels: tuple[LabelName, ...] = ()
    port_names: dict[str, str] = Field(default_factory=dict)
    mappings: tuple[Path, ...] = ()
    tenant: str = Field("", pattern=r"^[!-~]*$")
    look_back_s: float = Field(600, ge=1, le=3600)
    late_s: float = Field(30, ge=0, le=1800)

    def poller(self, source: str) -> Poller:
        from collector.sources.prometheus.poller import PrometheusPoller
        from collector.sources.prometheus.server_clock import OnServerClock

        return OnServerClock(PrometheusPoller(self, source), self)

    def files(self) -> tuple[Path, ...]:
        return self.mappings
