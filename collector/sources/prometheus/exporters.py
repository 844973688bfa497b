"""What an exporter's metrics mean. Each exporter is a YAML file in mappings/, and users can add their own."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from collector.model.arrays import Floats
from collector.model.catalogue import BERS, Domain
from collector.model.device_settings import SETTINGS, SettingScope
from collector.parsing.documents import ONE_OR_MORE, Section, read_section
from collector.sources.common.mapping import VARIABLE, Rule
from collector.sources.common.readings import NO_ERRORS_BER, NO_LIGHT_DBM, unpacked_ber
from collector.sources.prometheus.pci import PCI_FIELDS
from collector.sources.prometheus.settings import LabelName

PEER = "peer"
LISTS_ADAPTERS = "lists_adapters"  # a sample says that the exporter could list the host's adapters, even if it has none
DEVICE_NAME = "device_name"  # of the address that the group gives as its `device`
VIRTUAL = "virtual"  # the port is no cable
STATED = PCI_FIELDS | SETTINGS.keys()
_WITHOUT_VALUE = {PEER, LISTS_ADAPTERS, VIRTUAL}
_OF_A_DEVICE = {
    LISTS_ADAPTERS,
    DEVICE_NAME,
    *(name for name, spec in SETTINGS.items() if spec.scope is SettingScope.DEVICE),
}
_FALLBACK_RANK = 10**9
_OUR_PREFIX = "fabricwatch_"
_LABEL = re.compile(r"\{([A-Za-z_][A-Za-z0-9_]*)\}")
_METRIC = re.compile(r"[A-Za-z_:][A-Za-z0-9_:]*")
_LEADING_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")

# Texts in which {name} stands for a label's value. The first whose labels are all there counts.
Templates = Annotated[tuple[str, ...], ONE_OR_MORE]


def fill(templates: Templates, labels: Mapping[str, str]) -> str:
    for template in templates:
        parts = _LABEL.split(template)
        parts[1::2] = values = [labels.get(name, "").strip() for name in parts[1::2]]
        if all(values):
            return "".join(parts)
    return ""


class MetricRule(Rule):
    label: LabelName | None = None  # holds the value, where the sample is only a 1
    when: dict[LabelName, str] = Field(default_factory=dict)  # only series with these label values
    like: dict[LabelName, re.Pattern[str]] = Field(default_factory=dict)  # the same, by patterns
    part: re.Pattern[str] | None = None  # its first group cuts the value out of the label
    text: str = ""  # in place of `label`; {name} is a label
    fallback: bool = False  # any other series that has this name for the port gives it instead
    over: LabelName | None = None  # tells the parts of a `sum` apart
    bit: int | None = Field(None, ge=0, le=52)  # of a word of flags
    unit: Literal["milliwatts", "packed_ber"] | None = None
    counts_from: int = Field(0, ge=0, le=1)  # the exporter's number for our lane or priority 0
    zero_beside: str = ""  # a metric of the group: where the port has that one and not this one, this one is 0
    blanks: tuple[float, ...] = ()  # samples that are no reading

    texts: ClassVar[frozenset[str]] = Rule.texts | STATED | _WITHOUT_VALUE | {DEVICE_NAME}

    @model_validator(mode="after")
    def _has_its_label(self) -> Self:
        is_number = self.name in PCI_FIELDS or (self.name in SETTINGS and SETTINGS[self.name].type is int)
        if not (self.nature or is_number or self.name in _WITHOUT_VALUE or self.is_in_labels):
            raise ValueError(f"{self.name} is text, so it needs a `label`")
        if self.part and not self.part.groups:
            raise ValueError("`part` needs a group in brackets")
        return self

    @property
    def is_in_labels(self) -> bool:
        return bool(self.label or self.text)

    def selects(self, labels: Mapping[str, str]) -> bool:
        return all(labels.get(name, "") == value for name, value in self.when.items()) and all(
            pattern.fullmatch(labels.get(name, "")) for name, pattern in self.like.items()
        )

    @cached_property
    def variables(self) -> list[str]:
        return VARIABLE.findall(self.name)

    @property
    def _is_light(self) -> bool:
        return "_power_dbm" in self.name

    @property
    def only_scales(self) -> bool:
        return not (self.values or self.blanks or self.unit or self._is_light or self.name in BERS) and self.bit is None

    def read_samples(self, samples: Floats) -> Floats:
        """A sample is a double, so it has a code where other sources have a word. NaN is no reading."""
        samples = np.where(np.isin(samples, self.blanks), np.nan, samples)
        if self.bit is not None:
            samples = samples // 2**self.bit % 2
        if self.unit == "milliwatts":
            samples = 10 * np.log10(np.maximum(samples, 1e-9))
        if self._is_light:
            samples = np.maximum(samples, NO_LIGHT_DBM)  # darkness may come as minus infinity
        if self.unit == "packed_ber":
            samples = np.where((samples >= 0) & (samples < 2**16), unpacked_ber(samples % 2**16), np.nan)
        if self.name in BERS:
            samples = np.where((samples >= 0) & (samples <= 1), samples, np.nan)
            # No link is free of raw errors, so that one has not been measured.
            samples = np.where(samples < NO_ERRORS_BER, np.nan if self.name == "pre_fec_ber" else 0, samples)
        if not self.values:
            return samples * self.scale
        codes, positions = np.unique(samples, return_inverse=True)
        meanings = [None if math.isnan(code) else self.read(f"{code:g}") for code in codes.tolist()]
        return np.array(meanings, np.float64)[positions]

    def read_labels(self, labels: Mapping[str, str]) -> int | float | str | None:
        """A number may be followed by its unit, as in `58C`."""
        text = labels.get(self.label, "") if self.label else fill((self.text,), labels)
        if self.part:
            text = ((found := self.part.search(text)) and found[1]) or ""
        if self.nature and self.values and text.lower() not in self.values:
            text = text.rpartition(":")[2]  # JSON_IETF puts the name of a YANG module first
        if self.nature is None and text.lower() in self.values:
            return None
        number = _LEADING_NUMBER.match(text) if self.nature and not self.values else None
        return self.read(number[0] if number else text)


class NodeLabels(Section):
    """An InfiniBand switch or adapter, as the subnet knows it."""

    guid: Templates
    description: Templates = ()
    kind: Templates = ()  # switch or SW, adapter or CA
    port: Templates


class MetricGroup(Section):
    """Metrics that name their port in the same way."""

    prefix: str = ""
    any_prefix: bool = False  # the exporter may put more before it
    device: Templates = ("{instance}",)
    on_host: bool = False  # the exporter runs on the host that it tells of
    port: Templates = ()
    adapter: Templates = ()  # a host's RDMA device; `port` is then its port's number
    netdev: Templates = ()
    node: NodeLabels | None = None  # in place of all four
    peer: NodeLabels | None = None
    domain: Domain | None = None
    skip: dict[LabelName, re.Pattern[str]] = Field(default_factory=dict)
    only: dict[LabelName, re.Pattern[str]] = Field(default_factory=dict)
    # It gives `oper_up` for all that the host has of these, so one that leaves its list has left the host.
    lists: Literal["adapters", "netdevs"] | None = None
    every_s: int = Field(0, ge=0, le=3600)  # for settings: the server gives only one sample in this time
    map: dict[str, Annotated[tuple[MetricRule, ...], ONE_OR_MORE]]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        names = {rule.name for rules in self.map.values() for rule in rules}
        if (self.port and self.node) or not (self.port or self.node or names <= _OF_A_DEVICE):
            raise ValueError("give either `port` or `node`")
        if DEVICE_NAME in names and len(names) > 1:
            raise ValueError(f"{DEVICE_NAME} needs a group of its own")
        if self.every_s and not names <= STATED:
            raise ValueError("`every_s` is only for a group of settings")
        for metric, rules in self.map.items():
            variables = VARIABLE.findall(metric)
            if not _METRIC.fullmatch(VARIABLE.sub("0", self.prefix + metric)) or len(set(variables)) < len(variables):
                raise ValueError(f"{self.prefix}{metric} is not a metric's name")
            if lacking := {rule.zero_beside for rule in rules} - {"", *self.map}:
                raise ValueError(f"{lacking.pop()} is no metric of this group")
            if not self.peer and any(rule.name == PEER for rule in rules):
                raise ValueError(f"{metric} names a peer, so its group needs `peer`")
        return self

    @cached_property
    def gives_names(self) -> bool:
        return any(rule.name == DEVICE_NAME for rules in self.map.values() for rule in rules)

    @property
    def is_sampled(self) -> bool:
        """Every sample of it is read."""
        return not (self.every_s or self.gives_names)

    @cached_property
    def is_of_pci(self) -> bool:
        """Its `port` is the address of a PCI function."""
        return any(rule.name in PCI_FIELDS for rules in self.map.values() for rule in rules)

    @cached_property
    def place_labels(self) -> tuple[str, ...]:
        """Series that agree in these are of one port."""
        templates = [*self.device, *self.port, *self.adapter, *self.netdev]
        for node in filter(None, (self.node, self.peer)):
            templates += [*node.guid, *node.description, *node.kind, *node.port]
        return tuple({name for template in templates for name in _LABEL.findall(template)})


class Advice(Section):
    """What to switch on at a site that has this exporter, and none of these metrics."""

    lacks: re.Pattern[str]
    flag: str
    shows: str
    worth: int = Field(0, ge=0, le=100)  # only the best advice is given
    for_ethernet: bool = False  # it is of use only on hosts with fast Ethernet ports


class MappingFile(Section):
    version: Literal[1] = 1
    rank: int = Field(0, ge=0, le=100)  # where two exporters have one counter of a port, the lower gives it
    groups: tuple[MetricGroup, ...]
    advice: tuple[Advice, ...] = ()


class Meaning(NamedTuple):
    rule: MetricRule
    rank: int
    variables: dict[str, str]  # from the metric's name
    is_zero: bool = False  # the series only shows that the rule's own would be there, if it were not 0


class MetricFamily:
    """One group of one exporter. Its metrics are asked for together."""

    def __init__(self, number: int, exporter: str, group: MetricGroup, advice: tuple[Advice, ...] = ()) -> None:
        self.number, self.exporter, self.group, self.advice = number, exporter, group, advice
        start = ("(?:.*_)?" if group.any_prefix else "") + group.prefix
        self._patterns = [re.compile(start + VARIABLE.sub(r"(?P<\1>[0-9]{1,2})", metric)) for metric in group.map]
        self.meanings: dict[str, list[Meaning]] = {}  # by the names that the server has

    def recognise(self, names: Iterable[str]) -> None:
        candidates = [name for name in names if self.group.prefix in name and _METRIC.fullmatch(name)]
        sums, zeros = dict[str, int](), dict[str, list[Meaning]]()
        found_by_metric: dict[str, list[tuple[str, list[Meaning]]]] = {}
        for position, (pattern, (metric, rules)) in enumerate(zip(self._patterns, self.group.map.items(), strict=True)):
            rank = self.number * 100_000 + position
            ranks = [
                sums.setdefault(rule.name, rank) if rule.sum else rank + _FALLBACK_RANK * rule.fallback
                for rule in rules
            ]
            for found in filter(None, map(pattern.fullmatch, candidates)):
                if not found.string.startswith(_OUR_PREFIX):
                    meanings = [Meaning(*pair, found.groupdict()) for pair in zip(rules, ranks, strict=True)]
                    found_by_metric.setdefault(metric, []).append((found.string, meanings))
            for rule, own_rank in zip(rules, ranks, strict=True):
                zeros.setdefault(rule.zero_beside, []).append(Meaning(rule, own_rank, {}, is_zero=True))
        for metric, its_names in found_by_metric.items():
            for name, meanings in its_names:
                self.meanings.setdefault(name, meanings + zeros.get(metric, []))

    @property
    def example(self) -> str:
        start = "*" * self.group.any_prefix + self.group.prefix
        return f"{start}*" if start else f"{next(iter(self.group.map), '')} and others"


def _read(path: Path) -> MappingFile:
    return read_section(path, MappingFile, MetricGroup, NodeLabels, MetricRule, Advice)


@cache
def _shipped() -> list[tuple[str, MappingFile]]:
    return [(path.stem, _read(path)) for path in sorted(Path(__file__).with_name("mappings").glob("*.yaml"))]


def load_families(own_files: Sequence[Path] = ()) -> list[MetricFamily]:
    """Best first. A user's file replaces the shipped one of the same name."""
    own = [(path.stem, _read(path)) for path in own_files]
    files = own + [pair for pair in _shipped() if pair[0] not in dict(own)]
    files.sort(key=lambda pair: pair[1].rank)
    groups = [(name, group, file.advice) for name, file in files for group in file.groups]
    return [MetricFamily(number, *each) for number, each in enumerate(groups)]
