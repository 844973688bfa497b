"""What could not be seen of a job's paths. Some of it only narrows a `no`, and some rules it out."""

from collections.abc import Collection, Iterator

from collector.answers.impact.past import JobPast, LinkPast, Totals, places_of
from collector.answers.impact.schema import MOST_LISTED, Lack
from collector.engine.analysis.fault import grouped
from collector.model.alert import rfc3339
from collector.model.document import Document
from collector.model.wording import plural
from collector.store.history.history import Frame
from collector.topology.names import natural_order


class Watch:
    """Which of a job's devices were watched, and with which counters."""

    def __init__(self, past: JobPast) -> None:
        self._past, self._paths = past, past.paths
        gaps = past.events[(past.events["kind"] == "unwatched") & (past.events["count"] > 1e-3)]
        self._gaps = gaps
        missed_s = gaps[gaps["port"] == ""].groupby("device")["count"].sum()
        self._lapsed: set[str] = set(missed_s.index)
        self._never_seen: set[str] = set(missed_s.index[missed_s >= past.seconds - 1e-3])
        self._mute_ports = places_of(gaps)
        self._links_of = {links[0].near.device: links for links in grouped(past.links, lambda link: link.near.device)}
        self.unwatched_nodes = [name for name in self._paths.nodes if not self._was_watched(name)]

    def blind_spots(self, stuck: list[Document], has_slowed: bool) -> list[Document]:
        """`stuck` are the alerts of counters on the job's links that could not count."""
        spots = [
            *self._of_nodes(),
            *(_unseen("stuck_counter", alert["summary"], [alert["device"]], True) for alert in stuck),
            *self._of_switches(),
            *self._of_detectors(),
        ]
        spots += self._of_congestion(spots) if has_slowed else ()
        return sorted(spots, key=lambda spot: not spot["rules_out_no"])

    def _has_agent(self, node: str) -> bool:
        return node in self._paths.with_agent or node not in self._never_seen

    def _was_watched(self, node: str) -> bool:
        """By its agent, if it has one; and each of its links from one end at least."""
        if node in self._lapsed and self._has_agent(node):
            return False
        links = self._links_of.get(node, [])
        return all(map(self._watchers, links)) and (bool(links) or self._has_agent(node))

    def _watchers(self, link: LinkPast) -> list[Totals]:
        """The totals of the ends that gave values throughout."""
        return [
            totals
            for end, totals in link.totals.items()
            if end.device not in self._lapsed
            and end not in self._mute_ports
            and self._past.covers(totals.watched_s, self._past.seconds)
        ]

    def _counted_errors(self, link: LinkPast) -> bool:
        return any(self._past.covers(each.errors_watched_s, each.up_s) for each in self._watchers(link))

    def _of_nodes(self) -> Iterator[Document]:
        if lost_until := self._paths.alerts_lost_until:
            yield _unseen("unwatched", f"The alerts from before {rfc3339(lost_until)} are gone.", [], True)
        if names := self._past.damaged:
            text = f"The history of {plural(len(names), 'device')} is damaged for some of that time."
            yield _unseen("unwatched", text, names, True)
        if names := set(self.unwatched_nodes):
            text = f"{plural(len(names), 'node')} went unwatched for some of that time."
            yield _unseen("unwatched", text, names, True, self._gaps_of(names))
        if ignored := [link.near for link in self._past.links if link.near in self._paths.ignored]:
            text = f"The config ignores {plural(len(ignored), 'link')} of the job, such as {ignored[0]}."
            yield _unseen("ignored", text, {end.device for end in ignored}, True)
        watched = self._paths.nodes.keys() - names
        cabled = {end.device for link in self._past.links for end in link.ends}
        if names := watched - cabled:
            yield _unseen("no_counters", f"No link of {plural(len(names), 'node')} was seen to be up.", names, True)
        links = [link for link in self._past.links if link.near.device in watched and not self._counted_errors(link)]
        if links:
            text = f"Neither end had error or FEC counters on {plural(len(links), 'link')}, such as {links[0].near}."
            yield _unseen("no_counters", text, {link.near.device for link in links}, True)
        if names := {name for name in watched if not self._has_agent(name)}:
            text = f"{plural(len(names), 'node')} had no agent: errors on the way in, and retransmissions, went unseen."
            yield _unseen("no_agent", text, names, False)

    def _of_switches(self) -> Iterator[Document]:
        """A packet that is lost at an unseen switch still shows at a sender that counts its retransmissions."""
        paths = self._paths
        is_covered = paths.counting_retransmissions.issuperset(paths.nodes)
        so = "Only the NICs' retransmissions could show a loss there." if is_covered else "A loss there went unseen."
        if names := paths.switches & self._never_seen:
            text = f"{plural(len(names), 'switch')} on the job's paths did not report. {so}"
            yield _unseen("unseen_switch", text, names, not is_covered)
        if names := (paths.switches & self._lapsed) - self._never_seen:
            text = f"{plural(len(names), 'switch')} on the job's paths went unwatched for some of that time. {so}"
            yield _unseen("unseen_switch", text, names, not is_covered, self._gaps_of(names))
        if moved := paths.moved:
            text = f"{plural(len(moved), 'link')}, such as {moved[0]}, led to another port then than today. {so}"
            yield _unseen("unseen_switch", text, {end.device for end in moved}, not is_covered)
        if loose := [link for link in self._past.links if link.far is None]:
            text = f"No plan or neighbour names the far end of {plural(len(loose), 'link')}. {so}"
            yield _unseen("unseen_switch", text, {link.near.device for link in loose}, not is_covered)

    def _of_detectors(self) -> Iterator[Document]:
        for (lacks, devices), kinds in self._paths.blind.items():
            yield _unseen("blind_detector", f"Cannot see {', '.join(kinds)}, for lack of {lacks}.", devices, False)

    def _of_congestion(self, spots: list[Document]) -> Iterator[Document]:
        """A queue slows a job without a loss, and on Ethernet only its switch shows it."""
        paths = self._paths
        names = {name for spot in spots if spot["kind"] == "unseen_switch" for name in spot["devices"]}
        names.update(name for (_, devices), kinds in paths.blind.items() if "congestion" in kinds for name in devices)
        if names and not paths.counting_credits.issuperset(paths.nodes):
            yield _unseen(
                "unseen_switch", "The job slowed, and congestion on its paths would not have shown.", names, True
            )

    def _gaps_of(self, devices: Collection[str]) -> Frame:
        return self._gaps[self._gaps["device"].isin(devices)]


def _unseen(kind: Lack, text: str, devices: Collection[str], rules_out_no: bool, gaps: Frame = ()) -> Document:
    """An `Unseen` of the schema."""
    return {
        "kind": kind,
        "text": text,
        "devices": sorted(devices, key=natural_order)[:MOST_LISTED],
        "device_count": len(devices),
        "rules_out_no": rules_out_no,
        "since": rfc3339(gaps["time"].min()) if len(gaps) else None,
        "until": rfc3339(gaps["until"].max()) if len(gaps) else None,
    }
