"""Works out once what each series feeds, and from then on turns its samples into ours by arrays."""

import logging
import math
from array import array
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from collector.model.arrays import Bools, Floats, Ints
from collector.model.catalogue import CATALOGUE
from collector.model.errors import InputError
from collector.model.samples import Endpoint
from collector.parsing.names import cleaned_label
from collector.sources.common.warn_once import WarnOnce
from collector.sources.prometheus.cells import IMPLIED_ZERO, LatestValues
from collector.sources.prometheus.device_names import Labels
from collector.sources.prometheus.exporters import (
    LISTS_ADAPTERS,
    PEER,
    STATED,
    VIRTUAL,
    Meaning,
    MetricFamily,
    MetricRule,
)
from collector.sources.prometheus.lag import TargetTimes
from collector.sources.prometheus.listings import Listings
from collector.sources.prometheus.places import SeriesPlaces
from collector.sources.prometheus.replies import Matrix

log = logging.getLogger(__name__)

_SPARE_SERIES = 100_000


class Samples(NamedTuple):
    """In runs: each is the samples that one series gives one cell, oldest first."""

    cells: Ints
    values: Floats
    times: Floats
    starts: Ints  # of the runs


class SeriesTable:
    """Only a cache: all that must be remembered of a value is in its cell."""

    def __init__(self, places: SeriesPlaces, cells: LatestValues, listings: Listings) -> None:
        self._places, self._cells, self._listings = places, cells, listings
        self.targets = TargetTimes()
        self.places: dict[str, set[Endpoint]] = {}  # by exporter
        self.metrics: set[str] = set()  # of which there have been series
        self._rules: list[MetricRule] = []
        self._rule_numbers: dict[int, int] = {}
        self._warn = WarnOnce(log)
        self._clear()

    def _clear(self) -> None:
        self.known: dict[int, int] = {}  # by the key of its labels, a series' number
        self._bounds = array("q", [0])  # its feeds lie between two of these
        self._target = array("i")
        self._cell, self._rule, self._constant = array("i"), array("i"), array("d")

    def forget_churn(self, series_in_use: int) -> None:
        """Labels that change, such as a pod's name or a temperature, leave dead series behind."""
        if len(self.known) > 2 * series_in_use + _SPARE_SERIES:
            self._clear()

    def learn(self, matrices: list[tuple[MetricFamily, Matrix]]) -> None:
        places = self._places
        by_port: dict[tuple[object, ...], list[tuple[int, MetricFamily, Labels]]] = {}
        for family, matrix in matrices:
            for key, new in matrix.labels.items():
                by_port.setdefault(places.key(family.group, new), []).append((key, family, new))
        places.learn([(members[0][1], [labels for _, _, labels in members]) for members in by_port.values()])
        for members in by_port.values():
            try:
                place = places.place(members[0][1].group, members[0][2])
                for key, family, labels in members:
                    if key not in self.known:
                        self._add(key, family, labels, list(self._feeds(family, labels, place)) if place else [])
                if place and not members[0][1].group.is_of_pci:
                    self.places.setdefault(members[0][1].exporter, set()).add(place)
            except InputError as error:  # one device past a limit must not cost the others
                self._warn(f"{error}; the rest is left out")
                for key, family, labels in members:
                    if key not in self.known:
                        self._add(key, family, labels, [])

    def samples(self, matrix: Matrix) -> Samples:
        numbers = np.fromiter(map(self.known.__getitem__, matrix.keys), np.intp, len(matrix.keys))
        counts, bounds = np.array(matrix.counts, np.intp), np.array(self._bounds)
        self.targets.note(np.array(self._target)[numbers[counts > 0]], matrix.seconds[counts.cumsum()[counts > 0] - 1])
        feed_counts = (bounds[numbers + 1] - bounds[numbers]) * (counts > 0)
        feeds = _ranges(bounds[numbers], feed_counts)
        lengths = np.repeat(counts, feed_counts)
        chosen = _ranges(np.repeat(counts.cumsum() - counts, feed_counts), lengths)
        raw, times = matrix.values[chosen], matrix.seconds[chosen]

        rules, constants = np.array(self._rule)[feeds], np.array(self._constant)[feeds]
        is_constant = ~np.isnan(constants)
        values = raw * np.repeat(np.array([rule.scale for rule in self._rules])[rules], lengths)
        for number in np.unique(rules[~is_constant]).tolist():
            if not self._rules[number].only_scales:
                of_rule: Bools = np.repeat((rules == number) & ~is_constant, lengths)
                values[of_rule] = self._rules[number].read_samples(raw[of_rule])
        if is_constant.any():
            # NaN marks a series that has gone stale.
            values = np.where(np.repeat(is_constant, lengths) & ~np.isnan(raw), np.repeat(constants, lengths), values)
        return Samples(np.repeat(np.array(self._cell)[feeds], lengths), values, times, lengths.cumsum() - lengths)

    def _add(self, key: int, family: MetricFamily, labels: Labels, feeds: list[tuple[int, MetricRule, float]]) -> None:
        self.metrics.add(labels.get("__name__", ""))
        self._target.append(self.targets.number(family.number, labels.get("instance", "")))
        self.known[key] = len(self._bounds) - 1
        for cell, rule, constant in feeds:
            if id(rule) not in self._rule_numbers:
                self._rule_numbers[id(rule)] = len(self._rules)
                self._rules.append(rule)
            self._cell.append(cell)
            self._rule.append(self._rule_numbers[id(rule)])
            self._constant.append(constant)
        self._bounds.append(len(self._cell))

    def _feeds(self, family: MetricFamily, labels: Labels, place: Endpoint) -> Iterator[tuple[int, MetricRule, float]]:
        """Each with its cell, and with its value if that is in the labels."""
        for meaning in family.meanings.get(labels.get("__name__", ""), ()):
            rule = meaning.rule
            if rule.name == VIRTUAL or not rule.selects(labels):
                continue
            value: object = rule.read_labels(labels) if rule.is_in_labels else math.nan
            if meaning.is_zero:
                value = IMPLIED_ZERO
            elif rule.name == PEER:
                value = self._places.peer(family.group, labels)
            elif rule.name == "neighbor_device" and value:
                value = self._places.peer_device(str(value), labels)
            if isinstance(value, str) and rule.name != "description":
                value = cleaned_label(value) or None
            if rule.name == LISTS_ADAPTERS:
                cell = self._cells.time_cell(place.device, family.exporter)
                self._listings.add_sign(family, place.device, cell)
                yield cell, rule, math.nan
            elif rule.name in STATED:
                if value is not None:
                    text = value if isinstance(value, str) else None
                    cell, constant = self._cells.setting_cell(place, rule.name, meaning.rank, text)
                    yield cell, rule, constant
            elif isinstance(value, str | Endpoint):
                cell, position = self._cells.text_cell(place, rule.name, value)
                yield cell, rule, position
            elif isinstance(value, int | float) and (number := self._number_cell(meaning, labels, place)) is not None:
                if family.group.lists:
                    self._listings.add_cell(family, place, rule.name, number)
                yield number, rule, value

    def _number_cell(self, meaning: Meaning, labels: Labels, place: Endpoint) -> int | None:
        rule = meaning.rule
        try:
            given = {name: meaning.variables.get(name) or labels[name] for name in rule.variables}
        except KeyError as error:
            self._warn(f"{labels['__name__']} is left out where it lacks the label {error}")
            return None
        if rule.counts_from:
            given = {
                name: str(int(text) - 1) if text.isascii() and text.isdigit() and len(text) < 4 else text
                for name, text in given.items()
            }
        if (column := rule.column(**given)).name not in CATALOGUE:  # such as a ninth lane
            return None
        part = f"{id(rule)} {meaning.variables} {labels.get(rule.over or '')}" if rule.sum else ""
        return self._cells.number_cell(place, column, meaning.rank, part)


def _ranges(starts: Ints, lengths: Ints) -> Ints:
    """Each start and the numbers that follow it, one range after another."""
    numbers: Ints = np.arange(lengths.sum()) + np.repeat(starts - (lengths.cumsum() - lengths), lengths)
    return numbers
