"""The verdict on a job, with what was seen and what could not be. Importing this loads pandas."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache

from collector.answers.impact.blind_spots import Watch
from collector.answers.impact.harm import Weighing
from collector.answers.impact.past import JobPast
from collector.answers.impact.paths import JobPaths, paths_of
from collector.answers.impact.schema import MOST_LISTED, Blame, JobHarm
from collector.answers.impact.timeline import shown_events
from collector.answers.view import FabricView
from collector.engine.analysis.fault import grouped
from collector.engine.detectors.registry import implications
from collector.model.alert import faults_during, rfc3339
from collector.model.document import Document
from collector.store.records import AlertQuery
from collector.topology.names import NameIndex, device_key

_MOST_FINDINGS = 20


def impact(view: FabricView, nodes: Sequence[str], since: float, until: float) -> Document:
    paths = paths_of(view, nodes, since, until)
    past = JobPast(view.history, paths, min(since, until - 1), until)
    names = {*paths.nodes, *paths.nodes.values(), *paths.switches}
    query = AlertQuery(since=since, until=until, near=frozenset(map(device_key, names)))
    stored = {alert["id"]: alert for alert in view.ledger.alerts(query)}
    alerts = [alert.to_json() for alert in faults_during(stored.values(), past.since, until)]
    weighing, watch = Weighing(past, _speller(paths)), Watch(past)
    findings = weighing.findings(alerts)
    blinding = [alert for alert in alerts if implications(alert["kind"]).blinds and alert["port"]]
    blind_spots = watch.blind_spots([alert for alert in blinding if weighing.own_links(alert)])
    verdict, reason = _verdict(findings, blind_spots)
    cited = {finding.alert_id for finding in findings}
    listed = [alert for alert in alerts if alert["id"] in cited or weighing.touches(alert)]
    events, places_left_out = shown_events(past)
    return {
        "network_at_fault": verdict,
        "reason": reason,
        "since": rfc3339(since),
        "until": rfc3339(until),
        "unwatched": [paths.nodes[name] for name in watch.unwatched_nodes[:MOST_LISTED]],
        "alerts": [stored[alert["id"]] for alert in listed[:MOST_LISTED]],
        "examined": {"nodes": len(paths.nodes), "links": len(past.links), "uplinks": len(past.uplinks)},
        "findings": list(map(asdict, findings[:_MOST_FINDINGS])),
        "findings_left_out": max(len(findings) - _MOST_FINDINGS, 0),
        "events": events,
        "places_left_out": places_left_out,
        "unseen": blind_spots[:MOST_LISTED],
    }


def in_brief(answer: Document) -> Document:
    """Each suspect once, the likeliest first. The slowdown is not estimated."""
    alike = grouped(answer["findings"], lambda finding: (finding["device"], finding["port"]))
    suspects = [{"device": first["device"], "port": first["port"], "reason": first["text"]} for first, *_ in alike]
    return {"verdict": answer["network_at_fault"], "suspects": suspects, "slowdown": None}


def _verdict(findings: list[JobHarm], blind_spots: list[Document]) -> tuple[Blame, str]:
    """Both lists have the weightiest first."""
    if findings:
        return "yes" if findings[0].proves_harm else "unknown", findings[0].text
    if blind_spots and blind_spots[0]["rules_out_no"]:
        return "unknown", blind_spots[0]["text"]
    return "no", "The job's links were watched throughout, with error counters, and nothing harmed them."


def _speller(paths: JobPaths) -> Callable[[str], str]:
    """An alert keeps the spelling with which it began."""
    known = NameIndex[str]()
    for name in paths.switches:
        known.add(name, name)
    for name, asked in paths.nodes.items():
        known.add(name, name, [asked] if asked != name else [])
    return cache(lambda name: known.find(name) or name)
