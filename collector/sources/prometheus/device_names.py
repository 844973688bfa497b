"""One name for each device, whichever exporter gives it, and two for namesakes in different clusters."""

import ipaddress
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from collector.model.samples import Declaration
from collector.parsing.names import cleaned_label
from collector.sources.common.warn_once import WarnOnce
from collector.sources.prometheus.exporters import MetricFamily, MetricGroup, fill
from collector.sources.prometheus.replies import Matrix
from collector.sources.prometheus.settings import PrometheusSettings
from collector.topology.identity import Identities
from collector.topology.names import same_device

log = logging.getLogger(__name__)

Labels = Mapping[str, str]
_Scope = tuple[tuple[str, str], ...]  # the labels that say where a series comes from
_INSTANCE = "{instance}"
# Google's collectors give a port by its name.
_WITH_PORT = re.compile(r"\[(.*)\](?::[0-9]{1,5})?|([^:]*):(?:[0-9]{1,5}|[a-z][a-z0-9-]{0,14})")
_CLUSTERS = ("cluster", "cluster_name", "cluster_id", "k8s_cluster", "k8s_cluster_name", "kubernetes_cluster")
_PLACES = (
    "datacenter",
    "dc",
    "site",
    "region",
    "location",
    "project_id",
    "env",
    "environment",
    "tenant_id",
    "__tenant_id__",
)
_OF_ONE_TARGET = re.compile(r"instance|job|pod|node|nodename|domainname|machine|release|version|sysName|.*replica.*")
_NODES = ("node", "kubernetes_node", "k8s_node_name", "nodename", "node_name")


class _RankedName(NamedTuple):
    rank: int
    name: str
    first_at: float
    last_at: float
    is_own: bool  # the device says so itself, at the address from which it is scraped


class DeviceNames:
    def __init__(self, settings: PrometheusSettings) -> None:
        self._device_label = settings.device_label or ""
        self._clusters: tuple[str, ...] = ()
        self._add_cluster_labels((*settings.cluster_labels, *_CLUSTERS))
        self._targets: set[tuple[object, ...]] = set()
        self._namings: dict[str, dict[_Scope, _RankedName]] = {}  # by address
        self._addresses: dict[tuple[_Scope, str], dict[str, _RankedName]] = {}  # the same, by name
        self._identities, self._spellings = Identities(), dict[str, str]()
        self._scopes: dict[str, dict[_Scope, str]] = {}  # by name: where it occurs, and what it is called there
        self._cluster_names: set[str] = set()
        self._has_device_label = False
        self._warn = WarnOnce(log)

    def has_new_targets(self, group: MetricGroup, series: Iterable[Labels]) -> bool:
        """Their names must be looked up. An address that a new pod has may be another host's than before."""
        before, pod = len(self._targets), "pod" if group.device[0] == _INSTANCE else ""
        self._targets.update((each.get("instance"), each.get(pod), self._scope(each)) for each in series)
        return len(self._targets) > before

    def learn_addresses(self, family: MetricFamily, matrix: Matrix) -> None:
        """From series that give the name of an address."""
        rows, firsts = list(_namings_in(family, matrix)), dict[tuple[str, _Scope], tuple[_RankedName, Labels]]()
        for address, naming, labels in rows:
            first, its_labels = firsts.setdefault((address, self._scope(labels)), (naming, labels))
            if naming.is_own and first.name != naming.name and _overlap(first, naming):
                # Two hosts have one address at one time, so what else differs tells their clusters apart.
                apart = [name for name, value in labels.items() if its_labels.get(name, value) != value]
                self._add_cluster_labels(name for name in apart if not _OF_ONE_TARGET.fullmatch(name))
        for address, naming, labels in rows:
            self._note_naming(address, self._scope(labels), naming)

    def learn(self, series: Iterable[tuple[MetricGroup, Labels]]) -> None:
        """Call it with all new series before `name`, so that of two namesakes neither takes the plain name."""
        for group, labels in series:
            self._has_device_label |= self._device_label in labels
            self._cluster_names.add(self._cluster(labels))
            if not group.node:
                self.note(self._spelling(group, labels), labels)
        if self._device_label and self._cluster_names and not self._has_device_label:
            self._warn(f"no series has the label {self._device_label}, so device_label changes nothing")

    def note(self, spelling: str, labels: Labels) -> None:
        if spelling:
            self._scopes.setdefault(self._settled(spelling), {}).setdefault(self._scope(labels), "")

    def of_series(self, group: MetricGroup, labels: Labels) -> tuple[str, tuple[str, ...]]:
        """Its device, or nothing, and what else that is called."""
        if not (spelling := self._spelling(group, labels)):
            return "", ()
        name, given = self.name(spelling, labels), self._given(group, labels)
        is_shared = "@" in name or (_is_address(given) and len(self._cluster_names) > 1)
        return name, () if is_shared else (spelling, *[given] * _is_address(given))

    def name(self, spelling: str, labels: Labels) -> str:
        """A device keeps its first name. A namesake in another cluster is `NAME@CLUSTER`."""
        self.note(spelling, labels)
        plain, scope = self._settled(spelling), self._scope(labels)
        if not (scopes := self._scopes[plain])[scope]:
            apart = {label for other in scopes for label in _differences(scope, other)}
            qualified = "@".join([plain, *(value for label, value in scope if label in apart)])
            known = (name for other, name in scopes.items() if name and not _differences(scope, other))
            scopes[scope] = next(known, cleaned_label(qualified))
        return scopes[scope]

    def of_peer(self, spelling: str, labels: Labels) -> str:
        """As it is spelled, unless it has a namesake."""
        known = self._identities.find(spelling)
        is_shared = known is not None and len(self._scopes.get(known.device, ())) > 1
        return name if is_shared and "@" in (name := self.name(spelling, labels)) else spelling

    def fabric(self, labels: Labels) -> str:
        """Its cluster, where there are several. Their hosts need not be alike."""
        return self._cluster(labels) if len(self._cluster_names - {""}) > 1 else ""

    def _add_cluster_labels(self, names: Iterable[str]) -> None:
        self._clusters = tuple(dict.fromkeys((*self._clusters, *names)))
        self._scope_labels = tuple(dict.fromkeys((*self._clusters, *_PLACES)))
        self.labels = (self._device_label, "pod", *_NODES, *self._scope_labels)  # all that bear on a name

    def _note_naming(self, address: str, scope: _Scope, naming: _RankedName) -> None:
        known = self._namings.setdefault(address, {}).get(scope, naming)
        if (naming.rank, -naming.last_at) <= (known.rank, -known.last_at):
            self._namings[address][scope] = naming
            self._addresses.setdefault((scope, naming.name), {})[address] = naming

    def _given(self, group: MetricGroup, labels: Labels) -> str:
        own = {"instance": labels[self._device_label]} if labels.get(self._device_label) else {}
        return cleaned_label(_without_port(fill(group.device, {**labels, **own} if own else labels)))

    def _spelling(self, group: MetricGroup, labels: Labels) -> str:
        given, scope = self._given(group, labels), self._scope(labels)
        if not (_is_address(given) or given == labels.get("pod")):
            # DCGM gives the kernel's name for a host that is scraped under another.
            scraped = [each for each, naming in self._addresses.get((scope, given), {}).items() if naming.is_own]
            is_other = len(scraped) == 1 and not _is_address(scraped[0]) and not same_device(scraped[0], given)
            return scraped[0] if is_other and group.device[0] != _INSTANCE and not self._device_label else given
        namings = [(each, at) for at, each in self._namings.get(given, {}).items() if not _differences(scope, at)]
        for naming, at in sorted(namings):
            # Clones of one image can all have its host name.
            others = (other for each, other in self._addresses[at, naming.name].items() if each != given)
            if not (naming.is_own and any(other.is_own and _overlap(naming, other) for other in others)):
                return naming.name
        # An exporter that asks switches runs on a node too.
        return cleaned_label(next(filter(None, map(labels.get, _NODES)), given)) if group.on_host else given

    def _settled(self, spelling: str) -> str:
        """One exporter may give a host's short name, and another its full one."""
        if spelling not in self._spellings:
            self._spellings[spelling] = self._identities.settle(Declaration(spelling, (), ())).device
        return self._spellings[spelling]

    def _scope(self, labels: Labels) -> _Scope:
        return tuple((name, labels[name]) for name in self._scope_labels if labels.get(name))

    def _cluster(self, labels: Labels) -> str:
        return cleaned_label(next(filter(None, map(labels.get, self._clusters)), ""))


def _namings_in(family: MetricFamily, matrix: Matrix) -> Iterator[tuple[str, _RankedName, Labels]]:
    end, is_own = 0, family.group.device == (_INSTANCE,)
    for key, count in zip(matrix.keys, matrix.counts, strict=True):
        labels, end = matrix.labels[key], end + count
        for rule, rank, *_ in family.meanings.get(labels.get("__name__", ""), ()) if count else ():
            name = cleaned_label(str(rule.read_labels(labels) or ""))
            # Outside the host's namespaces, an exporter has its pod's name for the host's.
            if name and name != labels.get("pod") and rule.selects(labels):
                naming = _RankedName(
                    rank, name, float(matrix.seconds[end - count]), float(matrix.seconds[end - 1]), is_own
                )
                addresses = (_without_port(fill((template,), labels)) for template in family.group.device)
                yield from ((address, naming, labels) for address in addresses if address)


def _without_port(text: str) -> str:
    found = _WITH_PORT.fullmatch(text)
    return (found[1] or found[2] or "") if found else text


def _is_address(text: str) -> bool:
    if not (text[:1].isdigit() or ":" in text):
        return False
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True


def _differences(one: _Scope, other: _Scope) -> list[str]:
    """A label that only one of a host's exporters has tells nothing apart."""
    values = dict(other)
    return [label for label, value in one if values.get(label, value) != value]


def _overlap(one: _RankedName, other: _RankedName) -> bool:
    return max(one.first_at, other.first_at) <= min(one.last_at, other.last_at)
