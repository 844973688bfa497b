"""What a site says that its settings must be. That stands in place of any majority, so a whole fleet can be wrong."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property, reduce
from operator import and_
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from collector.engine.analysis.odd_settings import SettingComparison, Standing, applies, compare_settings
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.remembered import remembered
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import Scope, Traits
from collector.model.arrays import Bools
from collector.model.device_settings import SETTINGS, SettingScope, checked_setting
from collector.model.errors import InputError


def _checked_values(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    checked = {}
    for name, values in given.items():
        if name not in SETTINGS:
            close = get_close_matches(str(name), SETTINGS, 1)
            raise ValueError(f"no setting is named {name}" + (f"; did you mean {close[0]}?" if close else ""))
        values = values if isinstance(values, list | tuple) else [values]
        if not values or None in values:
            raise ValueError(f"{name} has nothing after it")
        if any(type(each) not in (int, str) for each in values):  # YAML reads 550.90 as 550.9, and off as false
            raise ValueError(f"put the value of {name} in quotes")
        try:
            checked[name] = tuple(checked_setting(name, str(each)) for each in values)
        except InputError as error:
            raise ValueError(str(error)) from None
    return checked


# By setting, the values that will do. The first is the one that a remedy sets.
_Values = Annotated[dict[str, tuple[str, ...]], BeforeValidator(_checked_values)]


class Expectation(Scope):
    where: _Values = Field(default_factory=dict)
    settings: _Values = Field(min_length=1)

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        for name in self.settings:
            if not SETTINGS[name].cause:
                raise ValueError(f"{name} only describes a device; it can stand under where, but not under settings")
        return self

    @cached_property
    def wanted(self) -> dict[str, tuple[str, ...]]:
        """With what follows from them, since some tools show only that."""
        implied = {
            name: tuple(filter(None, (_step_reached(name, int(text)) for text in self.settings[spec.follows])))
            for name, spec in SETTINGS.items()
            if spec.steps and spec.follows in self.settings
        }
        return {name: texts for name, texts in implied.items() if texts} | self.settings

    def selects(self, scene: Scene, name: str) -> Bools:
        """By port. For a setting of a whole device it is by device, and one selected port will do."""
        fabric = scene.fabric
        rows = np.flatnonzero(fabric.position != NONE)
        ports = np.zeros(len(fabric.owner), bool)
        ports[rows] = self.covers(scene.traits(rows)())
        for other, texts in self.where.items():
            ports &= fabric.setting_is(other, *texts)
        if SETTINGS[name].scope is SettingScope.PORT:
            return ports
        is_portless = scene.device_sum(rows) == 0
        return np.where(is_portless, self._fits_portless(scene), scene.device_sum(np.flatnonzero(ports)) > 0)

    def _fits_portless(self, scene: Scene) -> Bools:
        """By device, for those that have no ports, such as a host of which only the GPUs are known."""
        fabric, unknown = scene.fabric, np.full(len(scene.fabric.role), np.nan)
        columns = [(fabric.setting_column(other), texts) for other, texts in self.where.items()]
        if self.port or any(column.is_of_ports for column, _ in columns):
            return np.zeros(len(unknown), bool)
        fits = self.covers(Traits(fabric.role, np.zeros(len(unknown), np.intp), unknown, scene.selection.devices))
        return np.asarray(reduce(and_, (column.is_any(*texts) for column, texts in columns), fits))


def _step_reached(name: str, size: int) -> str:
    spec = SETTINGS[name]
    reached = bisect_right(SETTINGS[spec.follows].steps, size)
    return str(spec.steps[reached - 1]) if reached else ""


def judge_settings(scene: Scene, expectations: Sequence[Expectation]) -> dict[str, SettingComparison]:
    """The comparisons, overruled wherever a value is expected. The last expectation that selects a port counts."""
    judged = dict(remembered(scene, compare_settings))
    for name in judged.keys() & {name for each in expectations for name in each.wanted}:
        judged[name] = _as_expected(scene, judged[name], [each for each in expectations if name in each.wanted])
    return {name: _unless_it_follows(compared, judged) for name, compared in judged.items()}


def _as_expected(scene: Scene, compared: SettingComparison, expectations: list[Expectation]) -> SettingComparison:
    fabric, name, spec = scene.fabric, compared.name, SETTINGS[compared.name]
    column, as_compared = fabric.setting_column(name), compared.standing
    compared = replace(compared, standing=as_compared.copy(), expected=dict(compared.expected))
    undecided = applies(scene, name) & (column.codes > 0)
    for expectation in reversed(expectations):
        texts, chosen = expectation.wanted[name], undecided & expectation.selects(scene, name)
        if name not in expectation.settings:  # it holds only where the setting that it follows would
            chosen &= applies(scene, spec.follows) & (fabric.setting_column(spec.follows).codes == 0)
        undecided &= ~chosen
        is_met = column.is_any(*texts)
        if spec.steps and column.is_of_ports:  # a switch may allow more
            is_met |= (fabric.role[fabric.owner] > HOST) & (column.numbers >= min(map(int, texts)))
        compared.standing[chosen & is_met & (as_compared != Standing.UNLIKE_FAR_END)] = Standing.RIGHT
        compared.standing[chosen & ~is_met] = Standing.UNEXPECTED
        compared.expected |= dict.fromkeys(np.flatnonzero(chosen & ~is_met).tolist(), texts[0])
    if column.is_of_ports:  # nobody is told to follow a far end that is wrong
        is_misled = (compared.standing == Standing.UNLIKE_FAR_END) & compared.is_wrong[fabric.peer]
        compared.standing[is_misled] = Standing.RIGHT
    return compared


def _unless_it_follows(compared: SettingComparison, judged: Mapping[str, SettingComparison]) -> SettingComparison:
    if (source := judged.get(SETTINGS[compared.name].follows)) is None:
        return compared
    is_said = source.is_judged & compared.is_wrong & (source.is_wrong | (compared.standing != Standing.UNEXPECTED))
    return replace(compared, standing=np.where(is_said, np.int8(Standing.RIGHT), compared.standing))
