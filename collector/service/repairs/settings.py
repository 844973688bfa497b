"""The `repairs` section of the config."""

from pydantic import Field

from collector.parsing.documents import Section


class RepairSettings(Section):
    soak_s: float = Field(3600, gt=0, le=30 * 86_400)
    settle_s: float = Field(300, ge=0, le=86_400)
