"""A host has fewer fabric adapters than it had, than the plan gives it, or than like hosts have."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from pydantic import Field

from collector.engine.analysis.comparison import FEWEST_ALIKE
from collector.engine.analysis.fault import Account, Fault, grouped
from collector.engine.analysis.fewer_than_before import PastAdapters, fewer_than_at_boot_before
from collector.engine.analysis.fewer_than_like import fewer_than_like
from collector.engine.analysis.grounds import Grounds
from collector.engine.analysis.host_adapters import (
    KIND,
    Shortfall,
    is_listed,
    judged_hosts,
    present_adapters,
)
from collector.engine.analysis.link_faults import ends
from collector.engine.analysis.logged_faults import failed_to_start_at
from collector.engine.analysis.missing_ports import lacking_rows
from collector.engine.analysis.outages import Outages
from collector.engine.analysis.together import SEVERAL, Cables
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import Need, Remedies, is_switch
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import device_place
from collector.engine.fabric.remembered import remembered
from collector.engine.fabric.scene import Scene
from collector.engine.ports.batch import Batch, Suspects
from collector.engine.tuning import Hold, Tuning
from collector.model import gap_remedies
from collector.model.alert import Alert
from collector.model.arrays import Bools
from collector.model.wording import plural, some_of

_IN_USE = 0.001  # of a link's speed; LLDP and the like send far less
_COUNT_EVERY_S = 20.0
_MOST_NAMED = 8
_REMEDY = (
    "Read `lspci` and `journalctl -k -b` on {host}: the adapter fell off the PCIe bus, or its driver let go of it."
    " Reload the driver or power-cycle the host. If that does not last, reseat or replace the adapter."
)


def _can_be_counted(scene: Scene) -> Bools:
    """A running collector has each host's past to go by."""
    fabric, rows = scene.fabric, np.flatnonzero(scene.fabric.position != NONE)
    if not scene.is_snapshot:
        return np.ones(len(fabric.time), bool)
    has_list = scene.device_sum(rows[is_listed(scene, rows)]) > 0
    has_list &= fabric.setting_column("asked_by_port").codes == 0
    has_plan = scene.device_sum(np.flatnonzero(fabric.planned != NONE)) > 0
    return np.asarray(has_list & (has_plan | (has_list.sum() >= FEWEST_ALIKE)))


class ShortfallGrounds(Grounds):
    had: int = 0  # ports, where the host is judged by its own past
    missing: str = ""


class Settings(Tuning):
    hold_s: Hold = 60
    lasting_s: float = Field(18, ge=0)
    starting_s: float = Field(60, ge=0)


class AdapterMissing(Detector[Settings]):
    name, settings_type = KIND, Settings
    groups = True
    implies = Implications(fails_cable=True, drains_host=True, downs_links=True)
    needs = (
        Need(
            "a list of its adapters, and a plan or two more hosts",
            _can_be_counted,
            Remedies(gap_remedies.ADAPTER_LISTS),
        ).unless(is_switch),
    )

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._past, self._short = PastAdapters(), dict[int, Shortfall]()
        self._counted_at, self._counted_for, self._counted_links = -math.inf, object(), object()
        self._since: dict[int, float] = {}  # by place
        self._alerts_at_hosts: set[str] = set()
        self._alerted_hosts: set[str] = set()

    def watch(self, samples: Batch) -> Suspects | None:
        if "adapter_missing" not in samples:
            return None
        return Suspects(samples["adapter_missing"] == 1, samples.time, samples.time, False, lambda port: {})

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        fabric, rows = scene.fabric, scene.view(lacking_rows)
        self._count(scene)
        at_ports = {int(fabric.owner[row]) for row in rows}
        hosts = [device_place(each) for each in self._short if each not in at_ports and scene.fresh[each]]
        if not (rows or hosts or self._since):
            return
        self._since = {place: self._since.get(place, _sampled_at(scene, place)) for place in (*rows, *hosts)}
        due = [place for place in self._since if self._is_due(scene, place)]
        due.sort(key=lambda place: (place not in self.alerted, fabric.nodes[fabric.device_at(place)].name, place))
        yield from self._at_ports(scene, [place for place in due if place > NONE])
        yield from self._at_hosts(scene, [place for place in due if place < NONE])

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        """Only the host can say that it has its adapter again. After a reboot another may have taken the name."""
        device = scene.fabric.device_at(place)
        if alert.port is None:
            self._alerts_at_hosts.add(alert.id)
        grounds = ShortfallGrounds(alert)
        hosts = {each.device for each in alert.faulty if each.ongoing and not (each.port or alert.port)} | {
            alert.device
        }
        if grounds.had and hosts - self._alerted_hosts:
            for host in hosts - self._alerted_hosts:
                self._past.recall(host, grounds.had, tuple(grounds.missing.split(", ")) * (host == alert.device))
            self._counted_for = None
            self._count(scene)
        self._alerted_hosts |= hosts
        is_over = device not in self._short
        if place > NONE:
            is_unwanted = scene.fabric.planned[place] == NONE and not grounds.had
            is_over &= place not in self._since and (is_unwanted or not np.isnan(scene.value("oper_up", place)))
            is_over |= scene.value("admin_up", scene.peer(place)) == 0
        return _sampled_at(scene, place) if is_over and np.isfinite(scene.fabric.time[device]) else None

    def _count(self, scene: Scene) -> None:
        fabric = scene.fabric
        if self._alerted_hosts:  # once its alert has ended, what a host has is what it should have
            still = {fabric.nodes[at].name for at in map(fabric.device_at, self.alerted) if at in fabric.nodes}
            for name in self._alerted_hosts - still:
                self._past.forget(name)
                self._counted_for = None
            self._alerted_hosts &= still
            self._alerts_at_hosts &= set(self.alerted.values())
        inputs = fabric.version, scene.view(lacking_rows)
        if inputs == self._counted_for and scene.time - self._counted_at < _COUNT_EVERY_S:
            return
        links = remembered(scene, _state_of_links)
        is_same = inputs == self._counted_for and links is self._counted_links
        self._counted_at, self._counted_for, self._counted_links = scene.time, inputs, links
        if is_same:
            return
        hosts = judged_hosts(scene)
        if not hosts.any():
            self._past, self._short = PastAdapters(), {}
            return
        present = present_adapters(scene, hosts)
        if scene.is_snapshot:
            before = fewer_than_at_boot_before(scene, present)
        else:
            before = self._past.shortfalls(scene, present, hosts)
        self._short = fewer_than_like(scene, present) | before

    def _is_due(self, scene: Scene, place: int) -> bool:
        if scene.is_snapshot or place in self.alerted:
            return True
        waited_s = _sampled_at(scene, place) - self._since[place]
        if place < NONE:
            return waited_s >= self.settings.starting_s
        if place not in scene.findings(KIND):
            return bool(waited_s >= self.tuned("starting_s", scene, place))
        # A host that is shutting down goes on reporting for a while after it has stopped its adapters.
        has_others = (scene.last("oper_up")[scene.fabric.node_of(place).declared_rows] == 1).any()
        return bool(waited_s >= self.tuned("lasting_s", scene, place) * (1 if has_others else 2))

    def _at_ports(self, scene: Scene, rows: list[int]) -> Iterator[Fault]:
        fabric = scene.fabric
        # Where many hosts never had a port of one name, the plan or the agents' flags are wrong: one mistake.
        never_up = [row for row in rows if scene.value("was_up", row) != 1]
        common = [group for group in grouped(never_up, fabric.port_names.__getitem__) if len(group) >= SEVERAL]
        shared = {row for group in common for row in group}
        for group in grouped(rows, lambda row: NONE if row in shared else fabric.owner[row]):
            # An adapter that falls off the bus can keep its link up, but then it sends nothing.
            is_lost = (scene.last("was_up")[group] == 1) & ~(scene.read("rx_utilization", fabric.peer[group]) > _IN_USE)
            places, outages = ends(scene, group), scene.view(Outages)
            since = min(self._began(scene, row) for row in group)
            is_lost |= np.isin(fabric.peer[group], outages.rows) & (scene.last("was_up")[fabric.peer[group]] == 1)
            account = partial(_port_account, scene, group, self._short.get(fabric.device_at(group[0])))
            also_at = [*places, device_place(fabric.device_at(group[0]))]
            seen_at = max(map(scene.sampled_at, group))
            yield Fault(group[0], since, seen_at, bool(is_lost.any()), account, also_at, places.copy)

    def _at_hosts(self, scene: Scene, places: list[int]) -> Iterator[Fault]:
        fabric = scene.fabric
        shorts = {
            each: self._short[fabric.device_at(each)] for each in places if not self._is_told_at_port(scene, each)
        }
        for same in grouped(
            shorts, lambda each: (shorts[each].has, shorts[each].expected, not shorts[each].like_hosts)
        ):
            for group in [same] if len(same) >= SEVERAL else [[place] for place in same]:
                since = min(self._began(scene, place) for place in group)
                seen_at, short = max(_sampled_at(scene, place) for place in group), shorts[group[0]]
                account = partial(_host_account, scene, group, short)
                yield Fault(
                    group[0], since, seen_at, not short.like_hosts, account, group + _dead_far_ends(scene, group)
                )

    def _is_told_at_port(self, scene: Scene, place: int) -> bool:
        """An alert at a port stands for its host, unless renumbering has given that port's name to another adapter."""
        rows = scene.fabric.nodes[scene.fabric.device_at(place)].declared_rows.tolist()
        is_renumbered = any(row in self.alerted for row in rows)
        return place in self.alerted and self.alerted[place] not in self._alerts_at_hosts and not is_renumbered

    def _began(self, scene: Scene, place: int) -> float:
        """Not before a driver failed to start an adapter of the host, so that this fault's alert takes over."""
        facts = scene.fabric.facts.get(scene.fabric.device_at(place))
        return max(self._since[place], failed_to_start_at((facts and facts.events) or ()) or -math.inf)


def _state_of_links(scene: Scene) -> object:
    """When remembered, it stays the same object until a link or a setting changes."""
    return object()


def _dead_far_ends(scene: Scene, hosts: list[int]) -> list[int]:
    """With no plan, only its switch still knows the cable of a port that a host has stopped declaring."""
    nodes = (scene.fabric.nodes[scene.fabric.device_at(place)] for place in hosts)
    far_ends = scene.fabric.peer[np.concatenate([np.setdiff1d(node.rows, node.declared_rows) for node in nodes])]
    return list(far_ends[scene.read("oper_up", far_ends) == 0].tolist())


def _sampled_at(scene: Scene, place: int) -> float:
    return float(scene.fabric.time[scene.fabric.device_at(place)])


def _port_account(scene: Scene, rows: list[int], short: Shortfall | None) -> Account:
    fabric = scene.fabric
    own, *others = grouped(rows, fabric.owner.__getitem__)
    host = fabric.node_of(own[0])
    ports = Cables(own, host, len(own)).port_names(scene)
    more = f" The same goes for {plural(len(others), 'other host')}." if others else ""
    evidence: dict[str, object] = {
        "was_up": bool((scene.last("was_up")[ends(scene, rows)] == 1).any()),
        "links": len(rows),
    }
    evidence |= _evidence(short) if short else {}
    # The host is listed too, so that the alert is found when its agent has forgotten the port.
    affected, action = [*rows, device_place(host.index)], _REMEDY.format(host=host.name)
    if own[0] in scene.findings(KIND):
        action += (
            " If it was taken out on purpose, restart the agent and correct the plan, or with no plan retire the host."
        )
        summary = f"The adapter of {ports} has vanished from {host.name}.{more}"
        return Account(summary, action, evidence, confidence=1, affected=affected, faulty=rows)
    action += (
        " An adapter that comes after a missing one takes its name, so go by PCI addresses. If the host has them all,"
        " look at the port's name in the plan, and the agent's --include and --exclude."
    )
    summary = f"{host.name} does not report {ports}, which the plan expects.{more}"
    return Account(summary, action, evidence, affected=affected, faulty=rows)


def _host_account(scene: Scene, places: list[int], short: Shortfall) -> Account:
    host, *rest = (scene.fabric.nodes[scene.fabric.device_at(place)].name for place in places)
    more = f" The same goes for {plural(len(rest), 'other host')}: {some_of(rest, _MOST_NAMED)}." if rest else ""
    others = f"{plural(short.like_hosts, 'like host')} have" if short.like_hosts else "it had"
    which = f" It lacks {some_of(short.missing, _MOST_NAMED)}." if short.missing else ""
    if short.missing and not any(":" in name or "GUID" in name for name in short.missing):
        which += " An adapter that comes after a missing one may have taken its name."
    ending = "give it a plan" if short.like_hosts else "retire the host, and it is learnt afresh"
    return Account(
        f"{host} has {plural(short.has, 'adapter port')}, while {others} {short.expected}.{which}{more}",
        f"{_REMEDY.format(host=host)} If the host is meant to be so, {ending}.",
        _evidence(short),
        affected=places,
        faulty=places,
    )


def _evidence(short: Shortfall) -> dict[str, object]:
    basis = {"like_hosts_have": short.expected, "like_hosts": short.like_hosts}
    names = ", ".join(short.missing[:_MOST_NAMED])
    return {"has": short.has, **(basis if short.like_hosts else {"had": short.expected}), "missing": names}
