"""A host as the readers of its settings see it: live, or a saved copy of its sysfs."""

from pathlib import Path
from typing import NamedTuple

from collector.sources.common.programs import Tools
from collector.sources.hosts.nvlink import Nvml
from collector.sources.hosts.subnet.queries import ManagerQueries
from collector.sources.hosts.sysfs import Nic


class Machine(NamedTuple):
    sysfs: Path  # a saved tree may be only a part of it; /proc lies beside it
    nics: list[Nic]
    tools: Tools | None = None  # only on a live host, as is `nvml`
    nvml: Nvml | None = None
    manager_queries: ManagerQueries | None = None  # an agent's, which paces them
