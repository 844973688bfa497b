"""The `slurm` and `kubernetes` keys of the config."""

import shutil
from importlib.util import find_spec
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
    sacct: tuple[str, ...] | None = None

    @property
    def sacct_command(self) -> tuple[str, ...]:
        """By default the sacct beside squeue, unless squeue is told to ask another cluster. Empty for none."""
        if self.sacct is not None:
            return self.sacct
        if not self.command or Path(self.command[0]).name != "squeue":
            return ()
        if any(word.startswith(("-M", "--cl")) for word in self.command):
            return ()
        beside = shutil.which(self.command[0].removesuffix("squeue") + "sacct")
        return (beside,) if beside else ()

    @property
    def is_on(self) -> bool:
        return bool(self.command or self.url)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.command and self.url:
            raise ValueError("give command or url, not both")
        return self


class KubernetesSettings(Section):
    """Off until it is given credentials: it never looks for any."""

    kubeconfig: Path | None = None
    context: str | None = None
    service_account: Path | None = None  # the folder in which a pod gets its token
    resources: tuple[str, ...] = ("*/gpu", "*/gaudi", "*/efa", "rdma/*", "nvidia.com/*")
    node_condition: bool = False
    interval_s: float = Field(60, ge=1)

    @property
    def is_on(self) -> bool:
        return bool(self.kubeconfig or self.service_account)

    @model_validator(mode="after")
    def _has_one_account(self) -> Self:
        if self.kubeconfig and self.service_account:
            raise ValueError("give kubeconfig or service_account, not both")
        if self.node_condition and not self.is_on:
            raise ValueError("node_condition needs kubeconfig or service_account")
        if self.context and not self.kubeconfig:
            raise ValueError("context needs kubeconfig")
        if self.is_on and not find_spec("lightkube"):
            raise ValueError("this needs the client: pip install 'fabricwatch[kubernetes]'")
        return self
