"""The nodes whose traffic in a period is not one job's."""

from collections import Counter
from collections.abc import Callable, Collection

from collector.alerting.ledger import Ledger
from collector.alerting.live_state import job_from

_HAND_OVER_S = 120.0  # a job's end is known only to the next poll of its scheduler


def shared_nodes(
    ledger: Ledger, nodes: Collection[str], spelling: Callable[[str], str], since: float, until: float
) -> set[str]:
    """Those that ran several jobs, at once or in turn."""
    jobs = (job_from(event.data) for event in ledger.stored_events("job", ended_after=since) if event.data)
    tenants = Counter[str]()
    for job in jobs:
        if min(job.ended_at or until, until) - max(job.started_at, since) > _HAND_OVER_S:
            tenants.update({name for name in map(spelling, job.every_node) if name in nodes})
    return {name for name, count in tenants.items() if count > 1}
