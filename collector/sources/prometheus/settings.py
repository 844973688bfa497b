"""One entry of the `prometheus` key of the config."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from collector.model.samples import MAX_INTERVAL_S, MIN_INTERVAL_S
from collector.sources.common.http import HttpSource

LabelName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class PrometheusSettings(HttpSource):
    interval_s: float = Field(30, ge=MIN_INTERVAL_S, le=MAX_INTERVAL_S)
    fabric: str = ""
    labels: dict[LabelName, str] = Field(default_factory=dict)
    device_label: LabelName | None = None
    port_names: dict[str, str] = Field(default_factory=dict)
    mappings: tuple[Path, ...] = ()
    tenant: str = Field("", pattern=r"^[!-~]*$")
    look_back_s: float = Field(600, ge=1, le=3600)
    late_s: float = Field(30, ge=0, le=1800)
