"""What one reader knows of a device beside its counters."""

from dataclasses import dataclass, field

from collector.model.log_events import LogEvent

# For output that does not say whose it is. The command line, a heading or the file's name may.
UNNAMED_PORT = "?"
DEFAULT_IB_PORT = "default"  # for infiniband-diags, where they chose the port themselves


@dataclass(slots=True)
class HostReading:
    """A port goes by any of its names: mlx5_0, its netdev, its PCI address."""

    device: str = ""  # only where the text names it, as journalctl does
    settings: dict[tuple[str, str], str] = field(default_factory=dict)  # by port ("" for the whole device) and name
    events: list[LogEvent] | None = None  # None: this was no log
    same_ports: list[tuple[str, ...]] = field(default_factory=list)  # names that mean one port
    unread: list[str] = field(default_factory=list)  # what was there, and was denied or not understood
