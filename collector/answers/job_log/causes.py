"""What a host's own evidence means for the verdict."""

from typing import TYPE_CHECKING, NamedTuple

from collector.sources.jobs.logs.rules import LineKind

if TYPE_CHECKING:
    from collector.answers.impact.schema import Blame


class OwnFailure(NamedTuple):
    verdict: "Blame"
    deed: str  # follows the place
    action: str
    may_follow: bool = False  # another's failure can bring it about


OWN_FAILURES = {
    LineKind.PORT_DOWN: OwnFailure(
        "yes", "saw its port go down", "Check that port's cable, its modules and its switch port."
    ),
    LineKind.LINK_DOWN: OwnFailure("yes", "lost a link", "Check that port's cable, its modules and its switch port."),
    LineKind.ADAPTER_FAULT: OwnFailure(
        "yes", "had a fatal error in its adapter", "Save that host's kernel log, then reset the adapter or reboot."
    ),
    LineKind.LOCAL_PROTECTION: OwnFailure(
        "yes",
        "had a local protection error (status 4), so its adapter could not reach the job's memory",
        "Check ACS and the IOMMU on that host, with `fabricwatch inspect`.",
        may_follow=True,
    ),
    LineKind.MEMLOCK: OwnFailure(
        "yes",
        "could not register memory with its adapter",
        "Make the job's own limit of locked memory unlimited there: `ulimit -l` inside the job shows it.",
    ),
    LineKind.REGISTRATION: OwnFailure(
        "yes",
        "was refused by its adapter's driver",
        "Check the job's access to /dev/infiniband, its limit of locked memory, and GPUDirect on that host.",
        may_follow=True,
    ),
    LineKind.ADDRESSING: OwnFailure(
        "yes",
        "could not set up a connection with the address that it was given",
        "Check NCCL_IB_GID_INDEX and NCCL_SOCKET_IFNAME against that host's GID table and interfaces.",
    ),
    LineKind.NVLINK: OwnFailure(
        "yes", "had a fault in its NVLink fabric", "Read that host's kernel log and its fabric manager's log."
    ),
    LineKind.MEMORY: OwnFailure("no", "ran out of memory", "Give the job more memory, or make it use less."),
    LineKind.GPU: OwnFailure("no", "had a GPU fault", "Drain that host, and run its GPUs' diagnostics."),
    LineKind.CUDA_ERROR: OwnFailure(
        "no",
        "had a CUDA error, which comes from the program or the GPU",
        "Look for an Xid in that host's kernel log, and at the program's traceback.",
        may_follow=True,
    ),
    LineKind.EXCEPTION: OwnFailure(
        "no", "raised an exception in the program", "Read the traceback above that line.", may_follow=True
    ),
    LineKind.GAVE_UP: OwnFailure(
        "unknown", "gave up on a connection or a wait of its own", "See what it was waiting for.", may_follow=True
    ),
    LineKind.CRASH: OwnFailure("no", "crashed", "Read that process's backtrace or core dump.", may_follow=True),
    LineKind.KILLED: OwnFailure(
        "unknown",
        "was killed by SIGKILL, and the log does not say by what",
        "Give that host's kernel log too: most often it ran out of memory.",
        may_follow=True,
    ),
    LineKind.STORAGE: OwnFailure(
        "unknown", "could not reach its files", "Check the file system, and the network that leads to it."
    ),
    LineKind.NODE_FAILURE: OwnFailure(
        "unknown", "stopped answering the scheduler", "Read that host's kernel log and its BMC's event log."
    ),
}
