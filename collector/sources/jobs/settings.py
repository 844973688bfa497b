"""The `slurm` key of the config."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from collector.parsing.documents import Section


class SlurmSettings(Section):
    """Either a command that prints what `squeue --json` does, or slurmrestd's jobs URL."""

    command: tuple[str, ...] = ()
    url: str = Field("", pattern=r"^(https?://[^\s@]+)?$")
    token_file: Path | None = None
    ca: Path | None = None
    interval_s: float = Field(60, ge=1)

    @property
    def is_on(self) -> bool:
        return bool(self.command or self.url)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.command and self.url:
            raise ValueError("give command or url, not both")
        return self
