"""What the logs of one job say."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from collector.sources.jobs.logs.files import LogFile
from collector.sources.jobs.logs.rules import LineKind
from collector.sources.jobs.logs.stamps import Stamp


@dataclass(slots=True, eq=False)
class JobLine:
    kind: LineKind
    fields: Mapping[str, str]
    file: LogFile
    number: int
    text: str
    host: str = ""
    pid: str = ""
    rank: int | None = None
    label: str = ""
    place: str = ""
    stamp: Stamp | None = None
    time: float | None = None
    is_dated_by_exit: bool = False  # which a launcher reports late, so the line itself may be earlier
    is_outlived: bool = False  # training steps were printed after it
    is_from_kernel: bool = False
    is_from_nccl: bool = False  # itself, and not as another program quotes it
    peer: str = ""  # the host that it speaks of, or its address if no line says whose that is

    @property
    def process(self) -> int | tuple[str, str] | None:
        return self.rank if self.rank is not None else (self.host, self.pid) if self.pid else None

    @property
    def adapter(self) -> str:
        return self.fields.get("adapter", "")


@dataclass(slots=True)
class BandwidthRun:
    """One run of nccl-tests."""

    name: str = ""
    hosts_by_rank: dict[int, str] = field(default_factory=dict)
    rows: dict[int, JobLine] = field(default_factory=dict)  # by size in bytes

    @property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys(self.hosts_by_rank.values()))


@dataclass(slots=True)
class JobLog:
    files: list[LogFile]
    # Of what one process repeats, only the first is here, and of a failure of its own the last too.
    lines: defaultdict[LineKind, list[JobLine]] = field(default_factory=lambda: defaultdict(list))
    runs: list[BandwidthRun] = field(default_factory=list)
    processes: Counter[str] = field(default_factory=Counter)  # by host, in the order of their first lines
    hosts_by_rank: dict[int, str] = field(default_factory=dict)
    adapters_by_gid: dict[str, tuple[str, str]] = field(default_factory=dict)  # with their hosts
    ranks: int = 0  # the most that any line claims
    nodes: int = 0  # the same
    first_time: float | None = None
    last_time: float | None = None
    last_step_time: float | None = None
    line_count: int = 0
    has_skipped: bool = False

    def of(self, *kinds: LineKind) -> list[JobLine]:
        return [line for kind in kinds for line in self.lines.get(kind, ())]

    @property
    def is_on_one_host(self) -> bool:
        """Proven, and not just all that an excerpt shows."""
        if len(self.processes) != 1 or self.nodes > 1:
            return False
        return self.nodes == 1 or 0 < self.ranks <= max(len(self.hosts_by_rank), self.processes.total())
