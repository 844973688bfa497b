"""Weigh a period's alerts and events. Overlap with a job is only a suspicion; proof is harm at the job's ports."""

import math
from collections.abc import Callable, Iterator

from collector.answers.impact.finding import JobFinding, Spell, spells_of
from collector.answers.impact.past import NOTABLE, JobPast, LinkPast, is_at, places_of
from collector.engine.detectors.registry import implications
from collector.model.alert import unix_seconds
from collector.model.document import Document
from collector.model.samples import Endpoint
from collector.model.wording import plural
from collector.parsing.times import duration

_FULL = 0.9  # of a link's speed
_TOGETHER_S = 60.0  # a sender times out only some time after the loss
_LONG_PAUSE_S, _LONG_PAUSE_SHARE = 10.0, 0.01
FABRIC_WIDE = ("subnet_manager",)  # kinds of alert that can stall a job from anywhere
_LOSSES = ("flap", "errors", "discards")


class Weighing:
    def __init__(self, past: JobPast, name_of: Callable[[str], str]) -> None:
        """`name_of` gives the present spelling of a device that an alert names."""
        self._past, self._paths, self._name_of = past, past.paths, name_of
        self._is_alone = len(past.paths.nodes) == 1
        self._switches = past.paths.switches
        self._own_links_of: dict[str, list[LinkPast]] = {}
        for link in past.links:
            for end in link.ends:
                self._own_links_of.setdefault(end.device, []).append(link)

    def findings(self, alerts: list[Document]) -> list[JobFinding]:
        """`alerts` are cut to the period. A critical alert says most, and a warning least."""
        alerts = sorted(alerts, key=lambda alert: bool(alert["superseded_by"]))
        found = [
            *(self._of_alert(alert) for alert in alerts if alert["severity"] == "critical"),
            *self._of_losses(),
            *(self._of_alert(alert) for alert in alerts if alert["severity"] != "critical"),
            *self._of_symptoms(),
        ]
        return list(filter(None, found))

    def bystanders(self, alerts: list[Document], findings: list[JobFinding]) -> list[JobFinding]:
        """The alerts that speak against the network only if they began as the job slowed or stopped."""
        cited = {finding.alert_id for finding in findings}
        return [
            self._finding(alert, "Only the time speaks against it.")
            for alert in alerts
            if alert["id"] not in cited
            and (alert["kind"] in FABRIC_WIDE or (self.touches(alert) and not self._is_alone and _can_harm(alert)))
        ]

    def touches(self, alert: Document) -> bool:
        names = (alert["device"], alert["peer_device"] or "", *alert["hosts"])
        return any(self._name_of(name) in self._paths.nodes for name in names)

    def own_links(self, alert: Document) -> set[LinkPast]:
        """Those of the job's links that have the alert's fault, or are its victims."""
        found: set[LinkPast] = set()
        downs_devices = implications(alert["kind"]).downs_devices
        for end in self._ends(alert["faulty"] + alert["affected"]):
            if (link := self._past.link_at.get(end)) and self._past.is_own(link):
                found.add(link)
            elif not end.port and (end.device in self._paths.nodes or downs_devices):
                found.update(self._own_links_of.get(end.device, ()))
        return found

    def _ends(self, places: list[Document]) -> Iterator[Endpoint]:
        for place in places:
            yield Endpoint(self._name_of(place["device"]), place["port"] or "")
            if place.get("peer_port"):
                yield Endpoint(self._name_of(place["peer_device"]), place["peer_port"])

    def _of_alert(self, alert: Document) -> JobFinding | None:
        if not _can_harm(alert):
            return None
        if links := self.own_links(alert):
            doubt = self._doubt_at_own_links(alert, links)
        elif self._is_at_a_node(alert):
            doubt = None if alert["severity"] == "critical" else "Nothing shows that it hurt the job."
        elif self._is_on_path(alert):
            doubt = self._doubt_on_path(alert)
        elif alert["severity"] == "critical" and self.touches(alert) and self._explains_burst(alert):
            doubt = None
        else:
            return None
        finding = self._finding(alert, doubt)
        if not (links and all(link.was_idle for link in links)) or finding.proves_harm:
            finding.name = f"{alert['kind']} at {finding.device} {finding.port or ''}".rstrip()
        return finding

    def _finding(self, alert: Document, doubt: str | None) -> JobFinding:
        until = self._past.until
        spells = spells_of(
            (unix_seconds(each["since"]), min(unix_seconds(each["until"]), until) if each["until"] else until)
            for each in alert["stretches"]
        )
        return JobFinding(alert["summary"], doubt, self._name_of(alert["device"]), alert["port"], alert["id"], spells)

    def _doubt_at_own_links(self, alert: Document, links: set[LinkPast]) -> str | None:
        past, (since, until) = self._past, self._span(alert)
        is_critical = alert["severity"] == "critical"
        # Nodes that work together need each of their links, and one that is dead or stalled is idle too.
        if all(link.was_idle for link in links) and (self._is_alone or not is_critical):
            return "The job sent nothing over that link."
        if is_critical and (since >= past.since or not all(map(past.stayed_up, links))):
            return None
        if past.shows_harm(links, since, until) or any(link.peak_load >= _FULL for link in links):
            return None
        return "The job's ports show no harm from it."

    def _is_at_a_node(self, alert: Document) -> bool:
        """At a port that neither the fabric nor history knows any more."""
        ends = list(self._ends(alert["faulty"]))
        return any(end.device in self._paths.nodes and end not in self._paths.outside for end in ends)

    def _is_on_path(self, alert: Document) -> bool:
        return any(
            end in self._past.link_at or (not end.port and end.device in self._switches and not self._is_alone)
            for end in self._ends(alert["faulty"])
        )

    def _doubt_on_path(self, alert: Document) -> str | None:
        past, is_critical = self._past, alert["severity"] == "critical"
        uplinks = [link for end in self._ends(alert["faulty"]) if (link := past.link_at.get(end))]
        if (is_critical or past.shows_harm(uplinks, *self._span(alert))) and self._explains_burst(alert):
            return None
        # Flows are spread over all uplinks, so one that loses frames loses a busy job's, unless its NICs deny it.
        loses_frames = is_critical and any(link.counts.get("errors", 0) >= NOTABLE for link in uplinks)
        is_denied = self._paths.counting_retransmissions == self._paths.nodes.keys()
        is_denied &= not any(link.counts.get("retransmissions") for link in past.links)
        if loses_frames and not is_denied and any(link.peak_load > 0 for link in past.links):
            return None
        return "The job's traffic may cross there, but its ports show no harm from it."

    def _explains_burst(self, alert: Document) -> bool:
        since, until = self._span(alert)
        if implications(alert["kind"]).downs_links:  # traffic is soon routed around it
            until = unix_seconds(alert["detected_at"])
        return self._past.has_unexplained_burst(since - self._paths.longest_interval_s, until + _TOGETHER_S)

    def _span(self, alert: Document) -> tuple[float, float]:
        ended = alert["stretches"][-1]["until"]
        return unix_seconds(alert["started_at"]), min(unix_seconds(ended) if ended else math.inf, self._past.until)

    def _of_losses(self) -> Iterator[JobFinding]:
        """Drops, errors and discards, whether or not they were enough for an alert."""
        past = self._past
        losses = past.events[past.events["kind"].isin(_LOSSES)]
        felt: set[tuple[LinkPast, str]] = set()
        placed: dict[tuple[LinkPast, str], list[Spell]] = {}
        for device, port, kind, since, until, is_doubtful in losses[
            ["device", "port", "kind", "time", "until", "doubtful"]
        ].itertuples(index=False):
            link = past.link_at[Endpoint(device, port)]
            loss, has_burst = (link, kind), past.has_burst if past.is_own(link) else past.has_unexplained_burst
            if not is_doubtful:
                placed.setdefault(loss, []).append((since, until))
                if loss not in felt and has_burst(since - self._paths.longest_interval_s, until + _TOGETHER_S):
                    felt.add(loss)
        for kind in _LOSSES:
            links = [link for link in (*past.links, *past.uplinks) if link.counts.get(kind)]
            for link in sorted(links, key=lambda link: (not past.is_own(link), -link.counts[kind])):
                if kind == "flap" or link.counts[kind] >= NOTABLE:
                    spells = spells_of(placed.get((link, kind), ()))
                    yield JobFinding(
                        *self._of_loss(link, kind, bool(spells), (link, kind) in felt), *link.near, None, spells
                    )

    def _of_loss(self, link: LinkPast, kind: str, is_placed: bool, is_felt: bool) -> tuple[str, str | None]:
        is_own, count = self._past.is_own(link), round(link.counts[kind])
        times = {1: "once", 2: "twice"}.get(count, plural(count, "time"))
        deed = {"flap": f"dropped {times}", "errors": f"had {count:,} errors past FEC"}.get(kind)
        text = f"The {'link' if is_own else 'uplink'} {link.name} {deed or f'discarded {count:,} packets'}"
        if not is_placed:
            return f"{text}, perhaps outside this period.", ""
        if is_own and link.was_idle:
            return f"{text}, but the job sent nothing over it.", ""
        if own_count := round(link.counts.get("retransmissions", 0)):
            text += f", with {plural(own_count, 'retransmission')}"
        elif is_felt:
            text += ", as the job's NICs retransmitted"
        # A total of discards also counts control packets and ACL denies.
        if is_felt or (is_own and kind != "discards"):
            return f"{text}.", None
        return f"{text}.", "Nothing shows that the job lost packets by it."

    def _of_symptoms(self) -> Iterator[JobFinding]:
        """Each of these has causes besides the network: a peer that crashed, the job's own incast, an operator."""
        past = self._past
        bursting = places_of(past.bursts)
        steady = max(past.seconds, NOTABLE)  # one a second
        sending_again = [
            link for link in past.links if link.near in bursting or link.counts.get("retransmissions", 0) >= steady
        ]
        sending_again = [link for link in sending_again if not link.was_lossy]
        if sending_again:
            link, more = _worst(sending_again, "retransmissions")
            count = plural(round(link.counts["retransmissions"]), "retransmission")
            text, doubt = f"{link.near} had {count}{more}.", "A peer that stops answering causes them too."
            yield JobFinding(text, doubt, *link.near, spells=self._spells(sending_again, "retransmissions"))
        long_s = max(_LONG_PAUSE_S, _LONG_PAUSE_SHARE * past.seconds)
        if paused := [link for link in past.links if link.counts.get("pause", 0) >= long_s]:
            link, more = _worst(paused, "pause")
            text = f"The link {link.name} was paused for {duration(link.counts['pause'])}{more}."
            yield JobFinding(text, "", *link.near, spells=self._spells(paused, "pause"))
        for link in past.links:
            if link.totals and not past.stayed_up(link) and not link.counts.get("flap"):
                yield JobFinding(f"The link {link.name} was not seen to be up all the time.", "", *link.near)

    def _spells(self, links: list[LinkPast], kind: str) -> tuple[Spell, ...]:
        events = self._past.events[self._past.events["kind"] == kind]
        events = events[is_at(events, [end for link in links for end in link.ends])]
        return spells_of(events[["time", "until"]].itertuples(index=False, name=None))


def _can_harm(alert: Document) -> bool:
    implied = implications(alert["kind"]).given(alert["cause"])
    return not (implied.blinds or implied.harmless or (implied.early_warning and alert["severity"] != "critical"))


def _worst(links: list[LinkPast], kind: str) -> tuple[LinkPast, str]:
    more = f", the most of {len(links):,} such links" if len(links) > 1 else ""
    return max(links, key=lambda link: link.counts[kind]), more
