"""A setting differs from that of like hosts, or does not suit the other end of the cable."""

import shlex
from collections.abc import Iterator
from functools import partial

import numpy as np
from pydantic import Field

from collector.engine.analysis.fault import Account, Fault, grouped
from collector.engine.analysis.odd_settings import SettingComparison, compare_settings
from collector.engine.analysis.relevance import is_outside_fabric
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import COMPARABLE_SETTINGS, SOME_SETTINGS
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST, device_place
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import Hold, Tuning
from collector.model.alert import Alert
from collector.model.device_settings import SETTINGS, SettingScope
from collector.model.wording import plural, some_of

_MOST_SPELLED_OUT = 6


class Settings(Tuning):
    # Both outlast the minute in which a collector or a diagnoser that has just started knows only some of the hosts.
    hold_s: Hold = 120
    lasting_s: float = Field(90, ge=0)


class Misconfigured(Detector[Settings]):
    name, settings_type = "misconfigured", Settings
    groups = True
    implies = Implications()
    needs = (SOME_SETTINGS, COMPARABLE_SETTINGS)
    period_s = 10.0

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._compared: dict[str, SettingComparison] = {}

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        self._compared = scene.view(compare_settings)
        for name, compared in self._compared.items():
            yield from self._faults(scene, name, compared)

    def _faults(self, scene: Scene, name: str, compared: SettingComparison) -> Iterator[Fault]:
        """One wrong value is one mistake, however many hosts have it."""
        fabric, value = scene.fabric, scene.fabric.setting(name)
        wrong = [
            row for row in np.flatnonzero(~np.isnan(compared.expected)).tolist() if not is_outside_fabric(scene, row)
        ]
        episodes = {row: self.episodes.note((name, row), scene.sampled_at(row), scene.interval(row)) for row in wrong}
        is_of_ports = SETTINGS[name].scope is SettingScope.PORT
        place = {row: row if is_of_ports else device_place(fabric.owner[row]) for row in wrong}
        wrong.sort(key=lambda row: (place[row] not in self.alerted, fabric.endpoint(row)))
        for rows in grouped(wrong, lambda row: (value[row], fabric.role[fabric.owner[row]] == HOST)):
            places, oldest = [place[row] for row in rows], min(rows, key=lambda row: episodes[row].since)
            if places[0] in self.alerted or episodes[oldest].lasts(2, self.tuned("lasting_s", scene, oldest)):
                account = partial(_account, scene, name, compared, rows, places)
                yield Fault(places[0], episodes[oldest].since, max(map(scene.sampled_at, rows)), False, account, places)

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        rows = np.array([place]) if place > NONE else scene.fabric.nodes[device_place(place)].declared_rows
        for name, compared in self._compared.items():
            if SETTINGS[name].cause == alert.cause and compared.is_judged[rows[rows < len(compared.is_judged)]].any():
                return scene.sampled_at(rows[0])
        return scene.sampled_at(place) if place > NONE and scene.value("admin_up", place) == 0 else None


def _account(scene: Scene, name: str, compared: SettingComparison, rows: list[int], places: list[int]) -> Account:
    fabric, spec, row = scene.fabric, SETTINGS[name], rows[0]
    value = fabric.setting(name)
    # The arrays have only a text's checksum, so it is taken from a port that has it.
    texts = {
        each: fabric.setting_text(int((value == each).argmax()), name) for each in np.unique(compared.expected[rows])
    }
    found, expected = fabric.setting_text(row, name), texts[compared.expected[row]]
    here = scene.name(row) if places[0] > NONE else fabric.node_of(row).name
    others = f"its far end, {scene.name(scene.peer(row))}, has" if compared.by_far_end[row] else "like hosts have"
    summary = f"{here} has {spec.title} {found}, while {others} {expected}."
    devices = list(dict.fromkeys(fabric.node_of(each).name for each in rows))
    if len(rows) > 1:
        more = plural(len(rows) - 1, "other port" if places[0] > NONE else "other host")
        summary += f" The same goes for {more}. The devices are {some_of(devices, _MOST_SPELLED_OUT)}."

    def step(port: int) -> str:
        wanted, netdev = texts[compared.expected[port]], fabric.setting_text(port, "netdev") or fabric.port_names[port]
        if fabric.role[fabric.owner[port]] != HOST:
            return f"on {scene.name(port)} set the {spec.title} to at least {wanted}"
        # People paste it into a shell, and its words came from a device.
        command = spec.remedy.format(value=shlex.quote(wanted), netdev=shlex.quote(netdev))
        return f"on {fabric.node_of(port).name} run `{command}`"

    rest = "; and likewise for the others, which are among the affected" * (len(rows) > _MOST_SPELLED_OUT)
    steps = "; ".join(map(step, rows[:_MOST_SPELLED_OUT]))
    action = f"To mend it, {steps}{rest}. Then correct the saved configuration."
    evidence = {"setting": name, "found": spec.type(found), "expected": spec.type(expected), "devices": len(devices)}
    return Account(summary, action, evidence, spec.cause, affected=places, faulty=places)
