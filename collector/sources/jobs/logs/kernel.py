"""The kernel's lines among a job's logs, read by the kernel log's own rules."""

from datetime import UTC, datetime

from collector.model.log_events import SXID_FATAL
from collector.sources.jobs.logs.job_log import JobLine
from collector.sources.jobs.logs.prefixes import ProcessMessage
from collector.sources.jobs.logs.rules import KERNEL_EVENTS, LineKind
from collector.sources.jobs.logs.stamps import Stamp
from collector.sources.logs.rules import recognise
from collector.sources.logs.stamps import split_stamp


def read_kernel_line(line: JobLine, message: ProcessMessage, now: float) -> bool:
    """Gives the line its kind, host and time. False if it is no failure, or not the kernel's."""
    for text in (message.text, message.text[message.start :]):
        stamped = split_stamp(text, now)
        if line.kind == LineKind.KERNEL and (found := recognise(stamped.message)) and found.kind in KERNEL_EVENTS:
            line.kind = KERNEL_EVENTS[found.kind]
            what = f"{'SXid' if found.kind == SXID_FATAL else 'Xid'} {found.code} at " if found.code else ""
            line.fields = {"what": f"{what}{found.address}"} if found.address else {}
        elif line.kind != LineKind.LINK_DOWN or not stamped.message.startswith(line.fields["driver"]):
            continue
        line.is_from_kernel, line.place = True, stamped.host or line.place
        if line.stamp is None and stamped.is_dated:
            moment = datetime.fromtimestamp(stamped.time or 0, UTC)
            line.stamp = Stamp(moment.year, moment.strftime("%m-%dT%H:%M:%SZ"))
        return True
    return False
