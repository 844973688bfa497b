"""One entry of the `ufm` key of the config."""

from pydantic import Field

from collector.model.samples import MAX_INTERVAL_S, MIN_INTERVAL_S
from collector.sources.http import HttpSource


class UfmSettings(HttpSource):
    interval_s: float = Field(30, ge=MIN_INTERVAL_S, le=MAX_INTERVAL_S)
    fabric: str = ""
