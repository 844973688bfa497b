"""Which lines of a job's log mean something. The first rule that matches a line reads it.

A pattern must suit both Python and RE2, so it has no look-around. Its named groups become the line's `fields`. Two
rules must differ in more than numbers, which the tables below them tell apart.
"""

import re
from enum import StrEnum, auto
from typing import NamedTuple

from collector.model import log_events
from collector.sources.logs import rules as kernel


class LineKind(StrEnum):
    # How the job was set up
    ADDRESS = auto()
    ADAPTERS = auto()
    RANK = auto()
    SIZE = auto()
    NETWORK = auto()
    WHY_SOCKETS = auto()
    DIRECT_ROUTE = auto()
    STAGED_ROUTE = auto()
    # nccl-tests
    TEST_NAME = auto()
    TEST_RANK = auto()
    TEST_ROW = auto()
    # A host's evidence against itself
    PORT_DOWN = auto()
    LINK_DOWN = auto()
    ADAPTER_FAULT = auto()
    LOCAL_PROTECTION = auto()
    MEMLOCK = auto()
    REGISTRATION = auto()
    ADDRESSING = auto()
    NVLINK = auto()
    MEMORY = auto()
    GPU = auto()
    CUDA_ERROR = auto()
    EXCEPTION = auto()
    GAVE_UP = auto()
    CRASH = auto()
    KILLED = auto()
    STORAGE = auto()
    NODE_FAILURE = auto()
    PREEMPTED = auto()
    CANCELLED = auto()
    # Evidence against another host, or the way to it
    NO_ANSWER = auto()
    REFUSED = auto()
    RAS_PROCESS = auto()
    RAS_RANK = auto()
    # Bystanders
    TIMEOUT = auto()
    WORK = auto()
    DUMP_SIGNAL = auto()
    CLOSED = auto()
    AFTERMATH = auto()
    EXIT = auto()
    # Read further by other rules
    COMPLETION = auto()
    KERNEL = auto()
    # Others
    EXIT_HOST = auto()
    IGNORING = auto()
    TRACEBACK = auto()
    RAISED_OR_LOGGED = auto()  # an exception if it ends a traceback, and otherwise a logger's name
    PORT_UP = auto()
    RAS_MISMATCH = auto()
    HARMLESS = auto()


class LineRule(NamedTuple):
    kind: LineKind
    pattern: str
    begins_message: bool = False  # only launchers' prefixes may stand before it
    is_always_news: bool = False  # its groups do not tell a repeat from another line


def unnamed(pattern: str) -> str:
    return re.sub(r"\(\?P<\w+>", "(?:", pattern)


_K = LineKind
_PEER = r"(?P<peer>[\w.:-]+)(?:%[\w.-]+)?"
_EVENT = r"NET/\w+ ?: (?:(?P<adapter>\w+):\d+ )?(?:Got )?(?:non-fatal )?async (?:error |fatal )?event"
_RAISED = r"\b(?P<what>[\w.]*(?:Error|Exception|StopIteration))"
_GROUP = r"\[PG (?:ID )?(?P<group>\d+)(?: PG GUID (?P<guid>\w+))?"
# The events of a kernel's log that can end a job.
KERNEL_EVENTS = {
    log_events.OUT_OF_MEMORY: _K.MEMORY,
    log_events.XID_GPU: _K.GPU,
    log_events.XID_APPLICATION: _K.CUDA_ERROR,
    log_events.XID_NVLINK: _K.NVLINK,
    log_events.SXID_FATAL: _K.NVLINK,
    log_events.FIRMWARE_FATAL: _K.ADAPTER_FAULT,
    log_events.ADAPTER_UNREACHABLE: _K.ADAPTER_FAULT,
    **dict.fromkeys(log_events.MODULE_FAULTS, _K.PORT_DOWN),
}
_KERNEL = "|".join(unnamed(rule.pattern) for rule in kernel.RULES if rule.kind in KERNEL_EVENTS)

RULES = (
    LineRule(_K.DIRECT_ROUTE, r" via NET/[\w -]+/\d[\d()]*/GDRDMA"),
    LineRule(_K.NETWORK, r" via NET/(?P<network>Socket)/(?P<crosses>\d)"),
    LineRule(_K.STAGED_ROUTE, r" via NET/[\w -]+/\d[\d()]*(?:/Shared)?(?:\s|$)"),
    LineRule(_K.RANK, r" rank (?P<rank>\d+) nranks (?P<ranks>\d+) cudaDev "),
    LineRule(_K.SIZE, r" nRanks (?P<ranks>\d+) nNodes (?P<nodes>\d+) "),
    LineRule(_K.ADDRESS, r"NCCL INFO Bootstrap ?: Using (?:\[0\])?[\w.-]+:(?P<address>[\w.:]+)(?:%[\w.-]+)?<"),
    LineRule(
        _K.ADAPTERS, r"NCCL INFO NET/\w*IB\w* ?: Using (?P<adapters>\[0\][^;]*); OOB [\w.-]+:(?P<address>[\w.:]+)"
    ),
    LineRule(_K.NETWORK, r"NCCL INFO Using network (?P<network>\w+)"),
    LineRule(_K.WHY_SOCKETS, r"NET/IB ?: No device found|Failed to open libibverbs|NCCL_IB_DISABLE set by \w+ to 1"),
    # NCCL's transport/net_ib, misc/ibvwrap.cc and misc/socket.cc, and the plugins that copy them
    LineRule(
        _K.COMPLETION, rf"Got completion (?:from peer {_PEER}\S* )?with (?:error |status=(?:\w+\()?)(?P<status>\d+)\W"
    ),
    LineRule(_K.PORT_DOWN, rf"{_EVENT} ?: port error"),
    LineRule(_K.PORT_UP, rf"{_EVENT} ?: port active"),
    LineRule(_K.ADAPTER_FAULT, rf"{_EVENT} ?: (?:local catastrophic error|device fatal)"),
    LineRule(_K.AFTERMATH, r"async fatal event|Got CQE with error|communicator encountered a fatal error"),
    LineRule(_K.MEMLOCK, r"ibv_(?:reg_\w*mr\w*|create_[qc][pq]\w*) failed(?: with [\w ]*Cannot allocate memory|\s*$)"),
    LineRule(_K.REGISTRATION, r"Call to ibv_(?:reg_\w*mr\w*|create_[qc][pq]\w*|open_device|alloc_pd) failed"),
    LineRule(_K.NO_ANSWER, r"Call to ibv_modify_qp failed with [\w ]*Connection timed out"),
    LineRule(_K.ADDRESSING, r"Call to ibv_modify_qp failed|NCCL WARN Bootstrap ?: no socket interface found"),
    LineRule(
        _K.NO_ANSWER,
        rf"[Cc]onnect to {_PEER}<\d+> (?:failed ?:|returned) (?:No route to host|Network is unr|Connection timed)",
    ),
    LineRule(
        _K.NO_ANSWER, r"NET/OFI Request .* completed with error.*(?:[Uu]nresponsive receiver|[Uu]nreachable remote)"
    ),
    LineRule(_K.CLOSED, rf"Connection closed by remote peer {_PEER}<"),
    LineRule(_K.CLOSED, rf"[Cc]onnect to {_PEER}<\d+> failed"),
    LineRule(_K.CLOSED, r"Connection (?:closed|reset) by peer \[(?P<peer>[\w.:]+)\]"),
    LineRule(_K.EXCEPTION, r"(?P<what>Duplicate GPU detected) : rank"),
    LineRule(_K.NVLINK, r"uncorrectable NVLink error|MNNVL \(cliqueSize \d+\) is available but not working"),
    LineRule(_K.NVLINK, r"system not yet initialized|cudaErrorSystemNotReady"),  # CUDA's 802: no fabric manager
    # RAS, as text and as JSON
    LineRule(_K.RAS_PROCESS, r"Process (?P<pid>\d+) on node (?P<peer>[\w.:-]+) managing GPU"),
    LineRule(_K.RAS_PROCESS, r'"rank": *(?P<rank>\d+), *"host": *"(?P<peer>[^"]+)"[^{}]*\{ *"unresponsive": *true'),
    LineRule(_K.RAS_RANK, r"The missing ranks?: (?P<rank>\d+)"),
    LineRule(_K.RAS_MISMATCH, r"Communicator ranks have different collective operation counts"),
    LineRule(_K.HARMLESS, r'Communicators\.\.\. \(|"communicators_count"'),
    # The kernel. Every boot says `Link down` too, so that counts only at the failure's time.
    LineRule(_K.KERNEL, _KERNEL, is_always_news=True),
    LineRule(
        _K.LINK_DOWN,
        r"(?P<driver>mlx5_core|bnxt_en) \S+ (?P<what>[\w.-]+): (?:NIC )?Link (?:is D|d)own",
        is_always_news=True,
    ),
    # Memory, GPUs and CUDA
    LineRule(_K.MEMORY, r"OutOfMemoryError|(?:CUDA|HIP)(?: error:)? out of memory|Cuda failure[\d ']*out of memory"),
    LineRule(_K.MEMORY, r"srun: error: (?P<host>[\w.-]+): tasks? [\d,-]+: Out Of Memory"),
    LineRule(_K.MEMORY, r"Detected \d+ oom.kill event|OOMKilled|std::bad_alloc|\bMemoryError"),
    LineRule(_K.MEMORY, r"DefaultCPUAllocator: can't allocate memory|RESOURCE_EXHAUSTED: Out of memory"),
    LineRule(_K.MEMORY, r"NCCL WARN Error(?: while creating shared memory segment|: failed to extend /dev/shm)"),
    LineRule(_K.GPU, r"uncorrectable ECC error|GPU is lost|no CUDA-capable device|devices? is/are busy or unavailable"),
    LineRule(_K.CUDA_ERROR, r"(?:CUDA|HIP) error: \w|Cuda failure[\d ]*'|Test CUDA failure"),
    # PyTorch
    LineRule(
        _K.TIMEOUT,
        r"Watchdog caught collective operation timeout: WorkNCCL\((?:SeqNum=(?P<sequence>\d+), )?"
        r"(?:OpType=(?P<operation>\w+), )?(?:NumelIn=(?P<elements>\d+))?(?:.*Timeout\(ms\)=(?P<timeout_ms>\d+))?",
    ),
    LineRule(
        _K.DUMP_SIGNAL,
        r"dump signal due to a collective timeout from +(?:rank (?P<raiser>\d+))?"
        r"(?:.*Last enqueued NCCL work: (?P<enqueued>-?\d+))?",
    ),
    LineRule(_K.WORK, rf"{_GROUP}.* last enqueued (?:NCCL )?work: (?P<enqueued>-?\d+)"),
    LineRule(_K.TIMEOUT, r"watchdog got stuck for|Heartbeat monitor timed out"),
    LineRule(_K.AFTERMATH, r"NCCL error|NCCL communicator was aborted|Test NCCL failure|recorder dump signal"),
    # Schedulers and launchers
    LineRule(_K.NODE_FAILURE, r"Node failure on (?P<host>[\w.-]+)|DUE TO NODE FAILURE"),
    LineRule(_K.PREEMPTED, r"CANCELLED AT \S+ DUE TO PREEMPTION"),
    LineRule(_K.CANCELLED, r"\*\*\* JOB \S+ ON \S+ CANCELLED AT|\*\*\* STEP \S+ ON \S+ CANCELLED AT \S+ DUE TO TIME"),
    LineRule(_K.CRASH, r"srun: error: (?P<host>[\w.-]+): tasks? [\d,-]+: (?:Segmentation fault|Bus error)"),
    LineRule(_K.KILLED, r"srun: error: (?P<host>[\w.-]+): task \d+: Killed"),
    LineRule(_K.EXIT, r"srun: error: (?P<host>[\w.-]+): tasks? [\d,-]+: "),
    LineRule(_K.EXIT, r"failed \(exitcode: (?:-(?P<signal>\d+)|\d+)\) local_rank: \d+ \(pid: (?P<pid>\d+)"),
    LineRule(_K.EXIT, r"with PID \d+ on node (?P<host>[\w.-]+) exited on signal (?P<signal>\d+)"),
    LineRule(_K.EXIT, r"exits with return code = (?:-(?P<signal>\d+))?"),
    LineRule(_K.CRASH, r"\[(?P<host>[\w.-]+):(?P<pid>\d+) *:\d+:\d+\] Caught signal (?:4|7|8|11) "),
    LineRule(_K.CRASH, r"Fatal Python error: (?:Segmentation fault|Bus error)|Segmentation fault +\(core dumped\)"),
    LineRule(_K.EXIT, r"closing signal SIGTERM|exited with non-zero status"),
    LineRule(_K.EXIT, r"\*\*\* STEP \S+ ON \S+ CANCELLED AT"),
    LineRule(_K.EXIT_HOST, r"  host      : (?P<host>[\w.-]+)"),
    # Python. An exception about a peer, a child or a signal is another's failure.
    LineRule(_K.IGNORING, r"Exception ignored (?:in|on|while)"),
    LineRule(_K.TRACEBACK, r"Traceback \(most recent call last\):"),
    LineRule(_K.CANCELLED, r"KeyboardInterrupt\s*$", begins_message=True),
    LineRule(_K.STORAGE, r"Error: \[Errno \d+\] (?:Input/output error|Stale file handle|Transport endpoint)"),
    LineRule(
        _K.AFTERMATH,
        r"(?:Dist(?:Backend|Network|Store)?|nccl[A-Z]\w+|ChildFailed|Rendezvous\w*|Signal|Process(?:Raised|Exited)"
        r"|Ray\w+|Actor\w+|TrainingFailed|Engine\w*Dead)(?:Error|Exception)\b",
    ),
    LineRule(
        _K.AFTERMATH,
        r"\b(?:RuntimeError|Exception): .*(?:NCCL|[Gg]loo|c10d|TCPStore|Socket Timeout|Broken pipe|by peer"
        r"|signal: Terminated|monitoredBarrier)",
    ),
    LineRule(
        _K.GAVE_UP,
        r"(?:CalledProcess|Connect\w*|BrokenPipe|EOF|Timeout|Rpc)(?:Error|Exception)\b"
        r"|\b(?:RuntimeError|OSError|Exception): .*(?:[Ss]ocket|[Cc]onnection|[Tt]imed? ?out|unreachable|No route)",
    ),
    LineRule(_K.EXCEPTION, rf"{_RAISED}(?:: |\s*$)", begins_message=True),
    LineRule(_K.RAISED_OR_LOGGED, r"\b(?P<what>[a-z_][\w.]*\.[A-Z]\w+): ", begins_message=True),
    # nccl-tests. Old versions have no column for the root.
    LineRule(_K.TEST_NAME, r"# Collective test starting: (?P<name>\w+)"),
    LineRule(_K.TEST_RANK, r"# +Rank +(?P<rank>\d+) (?:Group +\d+ )?Pid +\d+ on +(?P<host>[\w.-]+) device"),
    LineRule(
        _K.TEST_ROW,
        r"\b(?P<bytes>\d+) +\d+ +[a-z]\w+ +(?:(?P<reduction>[a-z]+) +)?(?:-?\d+ +)?[\d.e+]+ +\d+\.\d\d"
        r" +(?P<bandwidth>\d+\.\d\d) +(?:N/A|(?P<wrong>\d+)|\de[+-]\d+)(?:\s|$)",
    ),
    LineRule(_K.SIZE, r"(?:world_size|WORLD_SIZE) ?[=:] ?(?P<ranks>\d+)"),
)

# By the status of libibverbs' verbs.h. Any other, such as 5 for a flush, follows another error.
COMPLETIONS = {
    "4": _K.LOCAL_PROTECTION,
    "9": _K.REFUSED,
    "10": _K.REFUSED,
    "11": _K.REFUSED,
    "12": _K.NO_ANSWER,
    "13": _K.REFUSED,
}
# By the signal that ended a process. Any other is a launcher's clearing up, or the abort after an error.
SIGNALS = {"4": _K.CRASH, "7": _K.CRASH, "8": _K.CRASH, "9": _K.KILLED, "11": _K.CRASH}
# What else a line about a connection may say. NCCL writes nothing between `remoteGids` and the GID.
CONNECTION_DETAILS = (
    r"local ?G(?:id|ID) (?P<local_gid>[0-9a-f]*:[0-9a-f:.]+)",
    r"remote ?G(?:id|ID)s? ?(?P<remote_gid>[0-9a-f]*:[0-9a-f:.]+)",
    r"(?: hca| on dev) (?P<adapter>\w+)",
)
# A training loop's own report, which shows that the job outlived what was printed before it.
PROGRESS = r"\b(?:[Ss]tep|[Ii]ter|[Ii]teration|global_step)[ :=\[]+\d|\b[Ll]oss'?[ :=]+\d"
