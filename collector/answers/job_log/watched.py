"""Adds what a collector saw of the job's links around the failure."""

from collections.abc import Sequence
from dataclasses import replace

from collector.answers.job_log.conclusion import Accused, Conclusion
from collector.model.alert import unix_seconds
from collector.model.document import Document
from collector.model.errors import InputError
from collector.model.wording import plural
from collector.parsing.times import duration
from collector.sources.jobs.logs.job_log import JobLog
from collector.topology.names import port_key, same_device

_BEFORE_S, _AFTER_S = 300.0, 30.0
_UNDATED_S = 900.0  # how long after the log's last time a failure without one is looked for
_LATE_S = 60.0  # a fault that is first seen this long into a stall did not begin it
_DEEDS = {"flap": "dropped", "errors": "had errors", "discards": "discarded packets", "pause": "was paused"}


def period_to_ask(
    log: JobLog, conclusion: Conclusion, nodes: Sequence[str], now: float, since: float | None, until: float | None
) -> tuple[float, float]:
    if not nodes:
        raise InputError("it names no host to ask a collector about")
    if since is not None:
        start, end = since, until or now
    elif conclusion.failure and (failed_at := conclusion.failure.time):
        start, end = failed_at - conclusion.stalled_s - _BEFORE_S, until or failed_at + _AFTER_S
    elif log.first_time and log.last_time:
        start = log.last_time - _BEFORE_S if conclusion.failure else log.first_time
        end = until or log.last_time + (_UNDATED_S if conclusion.failure else _AFTER_S)
    else:
        raise InputError("it has no time to ask a collector about, so give `since`")
    if start >= min(end, now):
        raise InputError(
            "its time is still to come, so check the time zone" if start >= now else "`until` is too early"
        )
    return max(start, 0), min(end, now)


def with_what_was_seen(conclusion: Conclusion, impact: Document) -> Conclusion:
    """A first failure elsewhere stands, since its peers' retries look like harm. A clean network makes no `no`."""
    if conclusion.verdict == "no":
        return conclusion
    failed_at = conclusion.failure.time if conclusion.failure else None
    latest = failed_at - conclusion.stalled_s + _LATE_S if failed_at else float("inf")
    events = [each for each in impact["events"] if each["kind"] in _DEEDS]
    timely = [each for each in events if unix_seconds(each["time"]) <= latest]
    seen, unseen = list[Accused](), list[Accused]()
    for each in conclusion.accused:
        if own := [event for event in timely if _is_at(event, each.host, each.adapter)]:
            event = min(own, key=lambda event: list(_DEEDS).index(event["kind"]))
            adapter, told = _of_event(event, each.host, failed_at)
            seen.append(replace(each, adapter=each.adapter or adapter, reason=f"{each.reason} {told}"))
        else:
            unseen.append(each)
    proofs, doubts = list[Accused](), list[Accused]()
    for finding in impact["findings"]:
        place = finding["device"], finding["port"] or ""
        is_late = any(_is_at(each, *place) for each in events) and not any(_is_at(each, *place) for each in timely)
        is_proof = finding["proves_harm"] and not is_late
        (proofs if is_proof else doubts).append(Accused(place[0], finding["text"], [], place[1]))
    accused: dict[tuple[str, str], Accused] = {}
    # What the log says of a host weighs more than what was seen somewhere else.
    is_sure = conclusion.verdict == "yes" and conclusion.cause != "no_answer"
    for each in [*seen, *unseen, *proofs, *doubts] if is_sure else [*seen, *proofs, *unseen, *doubts]:
        accused.setdefault((each.host.lower().partition(".")[0], port_key(each.adapter)), each)
    conclusion = replace(conclusion, accused=list(accused.values()))
    if proofs and conclusion.verdict == "unknown" and conclusion.failure:
        reason = f"{proofs[0].reason} The log alone left it open: {conclusion.reason}"
        return replace(conclusion, verdict="yes", reason=reason, action="Check that link first.")
    if seen and conclusion.cause == "no_answer":
        more = f" The collector saw that at {plural(len(seen) - 1, 'other end')} too." if len(seen) > 1 else ""
        return replace(conclusion, reason=seen[0].reason + more, action="Check that cable and its modules.")
    return conclusion


def _ends(event: Document) -> list[tuple[str, str]]:
    return [(event["device"], event["port"] or ""), (event["peer_device"] or "", event["peer_port"] or "")]


def _is_at(event: Document, host: str, adapter: str) -> bool:
    return bool(host) and any(
        same_device(device, host) and (not adapter or port_key(port) == port_key(adapter))
        for device, port in _ends(event)
    )


def _of_event(event: Document, host: str, failed_at: float | None) -> tuple[str, str]:
    (_, adapter), (far_device, far_port) = sorted(_ends(event), key=lambda end: not same_device(end[0], host))
    cable = f"The cable from its {adapter}" + (f" to {far_device} {far_port}" if far_device else "")
    when = "in that period"
    if failed_at:
        # A drop is known only to the sample that counted it.
        before_s = failed_at - unix_seconds(event["until" if event["kind"] == "flap" else "time"])
        when = f"{duration(before_s)} before" if before_s >= 1 else "at that time"
    return adapter, f"{cable} {_DEEDS[event['kind']]} {when}."
