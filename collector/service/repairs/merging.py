"""One piece of work is one repair, however many tell of it: a retried request, a technician, a new serial."""

from dataclasses import replace

from collector.model.repairs import Repair
from collector.topology.ends import same_end

_SAME_REQUEST_S = 300.0
_SAME_WORK_S = 86_400.0  # a technician may write the work up at the end of a shift, or before it
_SAME_VISIT_S = 900.0


def with_record(record: Repair, earlier: list[Repair]) -> Repair:
    """What to store for a technician's record. `earlier` are the repairs of its cable, oldest first."""
    for repair in reversed(earlier):
        if _is_retry(record, repair):
            return repair
    for seen in reversed(earlier):
        if seen.recorded_at is None and _is_same_work(record, seen):
            return _merged(record, seen, seen.id)
    return record


def with_swap(seen: Repair, earlier: list[Repair]) -> Repair:
    """What to store for a change of serial."""
    last = next((repair for repair in reversed(earlier) if repair.fitted), None)
    if last and (last.removed, last.fitted) == (seen.removed, seen.fitted):
        if same_end(last.end, seen.end):
            return last
        return replace(last, action="replaced_cable", at_both_ends=True)  # only a cable has one serial at both ends
    for record in reversed(earlier):
        if record.fitted is None and _is_same_work(record, seen):
            return _merged(record, seen, record.id)
    return seen


def _is_retry(record: Repair, repair: Repair) -> bool:
    if repair.recorded_at is None:
        return False
    if record.request_id and record.request_id == repair.request_id:
        return True
    is_alike = all(getattr(record, name) == getattr(repair, name) for name in ("by", "ticket", "note"))
    is_recent = record.at - repair.recorded_at <= _SAME_REQUEST_S
    if repair.fitted:
        return is_alike and is_recent and _is_same_work(record, repair)
    is_same = record.action == repair.action and same_end(record.end, repair.end)
    return is_alike and is_recent and is_same and repair.status == "soaking"


def _is_same_work(record: Repair, seen: Repair) -> bool:
    apart_s = abs(record.at - seen.at)
    if record.action not in ("replaced_module", "replaced_cable") or apart_s > _SAME_WORK_S:
        return False
    if seen.action == "replaced_cable":
        return True
    if record.action == "replaced_module":
        return same_end(record.end, seen.end)
    # One end cannot tell a new cable from a new module. But the cable is also the next step after a module.
    first = min(record, seen, key=lambda repair: repair.at)
    return apart_s <= _SAME_VISIT_S and first.status != "reopened"


def _merged(record: Repair, seen: Repair, kept_id: str) -> Repair:
    """The serial tells where and when the work was done, and so the soak is its own."""
    return replace(
        seen,
        id=kept_id,
        action="replaced_cable" if "replaced_cable" in (record.action, seen.action) else seen.action,
        by=record.by,
        ticket=record.ticket,
        note=record.note,
        recorded_at=record.recorded_at,
        request_id=record.request_id,
    )
