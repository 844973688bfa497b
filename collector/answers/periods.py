"""The time that a question is about, from its `since` and `until` as they were typed."""

from collector.model.alert import rfc3339
from collector.model.errors import InputError
from collector.model.jobs import Job
from collector.parsing.times import parse_moment


def period(since: str | None, until: str | None, now: float, usual_s: float) -> tuple[float, float]:
    """By default it ends now, and lasts `usual_s`."""
    end = now if until is None else min(parse_moment(until, now), now)
    start = max(end - usual_s, 0) if since is None else parse_moment(since, now)
    if start >= end:
        raise InputError("since must be in the past" if start >= now else "since must be before until")
    return start, end


def period_of_job(job: Job, since: str | None, until: str | None, now: float) -> tuple[float, float]:
    """They can only narrow its time: what happened on its nodes before or after it says nothing of the job."""
    start = job.started_at if since is None else parse_moment(since, now)
    end = min((job.ended_at or now) if until is None else parse_moment(until, now), now)
    if start > end:
        raise InputError("since must be in the past, and before until")
    start, end = max(start, job.started_at), min(end, job.ended_at or end)
    if start > end:
        ended = f" and ended at {rfc3339(job.ended_at)}" if job.ended_at else ""
        raise InputError(f"the job did not run in that time: it started at {rfc3339(job.started_at)}{ended}")
    return start, end
