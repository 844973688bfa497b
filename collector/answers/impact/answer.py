"""The verdict on a job, with what was seen and what could not be. Importing this loads pandas."""

from collections.abc import Callable, Sequence
from functools import cache

from collector.answers.impact.blind_spots import Watch
from collector.answers.impact.cost import JobCost
from collector.answers.impact.finding import JobFinding
from collector.answers.impact.harm import FABRIC_WIDE, Weighing
from collector.answers.impact.pace import JobPace
from collector.answers.impact.past import JobPast
from collector.answers.impact.paths import JobPaths, paths_of
from collector.answers.impact.placement import placement
from collector.answers.impact.schema import MOST_LISTED, Blame, JobVerdict
from collector.answers.impact.sharing import shared_nodes
from collector.answers.impact.timeline import shown_events
from collector.answers.impact.turns import GpuFailure, Turns
from collector.answers.view import FabricView
from collector.engine.analysis.fault import grouped
from collector.engine.detectors.registry import implications
from collector.model.alert import faults_during, rfc3339
from collector.model.document import Document
from collector.model.jobs import Job
from collector.store.records import AlertQuery
from collector.topology.names import NameIndex, device_key

_MOST_FINDINGS = 20


def impact(view: FabricView, nodes: Sequence[str], since: float, until: float, job: Job | None = None) -> Document:
    """`job` is the one that ran on the nodes throughout, if the question is about one."""
    paths = paths_of(view, nodes, since, until)
    past = JobPast(view.history, paths, min(since, until - 1), until)
    spelling = _speller(paths)
    weighing, watch = Weighing(past, spelling), Watch(past)
    shared = shared_nodes(view.ledger, paths.nodes, spelling, since, until)
    pace = JobPace(past.minutes, shared, paths.longest_interval_s, until)
    turns = Turns(past, pace, until if job and job.ended_at == until else None)
    stored = _alerts_near(view, paths, since, until, FABRIC_WIDE if turns.all else ())
    alerts = [alert.to_json() for alert in faults_during(stored.values(), past.since, until)]
    findings = weighing.findings(alerts)
    timely = turns.findings() + (weighing.bystanders(alerts, findings) if turns.all else [])
    failure = turns.gpu_failure()
    if failure:
        findings, timely = (_not_after(failure, each, paths.longest_interval_s) for each in (findings, timely))
    cost = JobCost(pace, turns, findings + timely, past.gpus, is_job=job is not None)
    findings = _ranked(findings, timely)
    blinding = [alert for alert in alerts if implications(alert["kind"]).blinds and alert["port"]]
    blind_spots = watch.blind_spots([alert for alert in blinding if weighing.own_links(alert)], cost.has_slowed)
    verdict, reason = _verdict(findings, blind_spots, cost.has_slowed, failure)
    cited = {finding.alert_id for finding in findings}
    listed = [alert for alert in alerts if alert["id"] in cited or weighing.touches(alert)]
    shown = findings[:_MOST_FINDINGS]
    events, places_left_out = shown_events(past)
    return {
        "verdict": verdict,
        "network_at_fault": verdict,
        "reason": reason,
        "suspects": [
            {"device": first.device, "port": first.port, "reason": first.text}
            for first, *_ in grouped(shown, lambda finding: (finding.device, finding.port))
        ],
        **cost.to_json(),
        "placement": placement(past, view.history),
        "since": rfc3339(since),
        "until": rfc3339(until),
        "unwatched": [paths.nodes[name] for name in watch.unwatched_nodes[:MOST_LISTED]],
        "alerts": [stored[alert["id"]] for alert in listed[:MOST_LISTED]],
        "examined": {"nodes": len(paths.nodes), "links": len(past.links), "uplinks": len(past.uplinks)},
        "findings": [finding.to_json() for finding in shown],
        "findings_left_out": len(findings) - len(shown),
        "events": events,
        "places_left_out": places_left_out,
        "unseen": blind_spots[:MOST_LISTED],
    }


def in_brief(answer: Document) -> Document:
    return {name: answer[name] for name in JobVerdict.model_fields}


def _alerts_near(
    view: FabricView, paths: JobPaths, since: float, until: float, kinds: Sequence[str]
) -> dict[str, Document]:
    """And those of `kinds`, wherever they are."""
    names = {*paths.nodes, *paths.nodes.values(), *paths.switches}
    queries = [AlertQuery(since=since, until=until, near=frozenset(map(device_key, names)))]
    queries += [AlertQuery(kind=kind, since=since, until=until) for kind in kinds]
    return {alert["id"]: alert for query in queries for alert in view.ledger.alerts(query)}


def _not_after(failure: GpuFailure, findings: list[JobFinding], interval_s: float) -> list[JobFinding]:
    """A dead rank's peers time out and wait. Events are dated from a sample's start, so suspects get that slack."""
    return [
        each
        for each in findings
        if not each.spells or each.spells[0][0] < failure.time - (0 if each.proves_harm else interval_s)
    ]


def _ranked(findings: list[JobFinding], timely: list[JobFinding]) -> list[JobFinding]:
    """Proofs first, then what began with a turn. There an alert leads, as it is placed where the fault is."""
    places = {(each.device, each.port) for each in findings if each.began_with_it}
    news = [each for each in timely if (each.device, each.port) not in places]
    news = [each for each in news if each.began_with_it or not each.alert_id]
    return sorted(
        findings + [first for first, *_ in grouped(news, lambda each: (each.device, each.port))],
        key=lambda each: (not each.proves_harm, not each.began_with_it, each.began_with_it and not each.alert_id),
    )


def _verdict(
    findings: list[JobFinding], blind_spots: list[Document], has_slowed: bool, failure: GpuFailure | None
) -> tuple[Blame, str]:
    """Both lists have the weightiest first."""
    logged = f'A GPU of {failure.host} failed as the job stopped: "{failure.line}".' if failure else ""
    if findings:
        return "yes" if findings[0].proves_harm else "unknown", f"{findings[0].text} {logged}".rstrip()
    if blind_spots and blind_spots[0]["rules_out_no"] and (has_slowed or not failure):
        return "unknown", f"{blind_spots[0]['text']} {logged}".rstrip()
    if failure:
        return "no", f"{logged} Nothing was seen to harm its links before that."
    clean = "links were watched throughout, with error counters, and nothing harmed them."
    return "no", f"The job slowed, and not because of the network. Its {clean}" if has_slowed else f"The job's {clean}"


def _speller(paths: JobPaths) -> Callable[[str], str]:
    """An alert keeps the spelling with which it began."""
    known = NameIndex[str]()
    for name in paths.switches:
        known.add(name, name)
    for name, asked in paths.nodes.items():
        known.add(name, name, [asked] if asked != name else [])
    return cache(lambda name: known.find(name) or name)
