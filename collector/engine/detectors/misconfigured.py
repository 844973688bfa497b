"""A setting differs from that of like things, does not suit the other end of the cable, or is wrong in itself."""

from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from pydantic import Field

from collector.engine.analysis.expectations import Expectation, judge_settings
from collector.engine.analysis.fault import Fault, connected
from collector.engine.analysis.fleet_wide_settings import with_fleet_wide_marked
from collector.engine.analysis.odd_settings import SettingComparison, Standing
from collector.engine.analysis.relevance import is_outside_fabric
from collector.engine.analysis.roce.harm import is_losing_traffic, shows_harm
from collector.engine.analysis.roce.review import review_lossless_class
from collector.engine.analysis.setting_accounts import account_of
from collector.engine.analysis.setting_checks import CHECKS
from collector.engine.analysis.unread_settings import by_device, unread_settings
from collector.engine.analysis.wrong_settings import Basis, SettingGrounds, WrongSetting, wrong_ones
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import SOME_SETTINGS, Gap, Remedies, is_nvswitch
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.remembered import has_held_for, remembered
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import Hold, Tuning
from collector.model import gap_remedies
from collector.model.alert import Alert
from collector.model.device_settings import SETTINGS, FarEnd
from collector.topology.names import natural_order

_CAUSES = {spec.cause for spec in SETTINGS.values() if spec.cause}
_SLOWING_CAUSES = {spec.cause for spec in SETTINGS.values() if spec.slows_jobs}


class Settings(Tuning):
    # Both outlast the minute in which a collector or a diagnoser that has just started knows only some of the hosts.
    hold_s: Hold = 120
    lasting_s: float = Field(90, ge=0)
    upgrade_s: float = Field(3600, ge=0)
    expect: tuple[Expectation, ...] = ()
    same_everywhere = ("upgrade_s", "expect")


class SettingVerdicts(NamedTuple):
    compared: Mapping[str, SettingComparison]
    mistakes: list[list[WrongSetting]]  # each has one cause, and is one alert


class Misconfigured(Detector[Settings]):
    name, settings_type = "misconfigured", Settings
    groups = True
    implies = Implications(
        drains_host=True,
        spares_cable=True,
        alert_per_cause=True,
        upkeep_causes=tuple(sorted(_CAUSES - _SLOWING_CAUSES)),
    )
    needs = (SOME_SETTINGS,)
    period_s = 10.0

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._judge = partial(_verdicts, expectations=settings.expect)

    def verdicts(self, scene: Scene) -> SettingVerdicts:
        if self._judge.keywords["expectations"] is not self.settings.expect:  # the config was reloaded
            self._judge = partial(_verdicts, expectations=self.settings.expect)
        return remembered(scene, self._judge) if scene.fabric.settings else SettingVerdicts({}, [])

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        fabric = scene.fabric
        for mistake in self.verdicts(scene).mistakes:
            cause = SETTINGS[mistake[0].setting].cause
            alerted = self.alerted_by_cause.get(cause, set())
            wrong = [each for each in mistake if not self.is_being_upgraded(scene, each)]
            wrong.sort(key=lambda each: each.place not in alerted)
            if not (places := list(dict.fromkeys(each.place for each in wrong))):
                continue
            seen_at = fabric.time[list(map(fabric.device_at, places))].tolist()
            noted = zip(places, seen_at, strict=True)
            episodes = [self.episodes.note((cause, place), time, scene.interval(place)) for place, time in noted]
            oldest = min(episodes, key=lambda episode: episode.since)
            lasting_s = self._lasting_s(scene, places[0])
            has_lasted = oldest.lasts(2, lasting_s) and has_held_for(scene, oldest.since, lasting_s)
            if scene.is_snapshot or places[0] in alerted or has_lasted or shows_harm(scene, cause, places):
                account = partial(account_of, scene, wrong)
                critical = is_losing_traffic(scene, cause, places)
                yield Fault(places[0], oldest.since, max(seen_at), critical, account, places, cause=cause)

    def is_being_upgraded(self, scene: Scene, wrong: WrongSetting) -> bool:
        """The first and the last host of an upgrade are each alone for a while."""
        if not (wrong.basis is Basis.LIKE_THINGS and SETTINGS[wrong.setting].is_version):
            return False
        newer = max(wrong.found, wrong.expected, key=natural_order)
        upgraded_at = scene.fabric.setting_changes.upgraded_at.get((wrong.setting, newer), -np.inf)
        return bool(scene.time - upgraded_at < self.settings.upgrade_s)

    def _lasting_s(self, scene: Scene, place: int) -> float:
        rows = [place] if place > NONE else scene.fabric.nodes[scene.fabric.device_at(place)].declared_rows
        return float(np.max(self.tuned("lasting_s", scene, rows))) if len(rows) else self.settings.lasting_s

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        is_shut = place > NONE and scene.value("admin_up", place) == 0
        is_seen = is_shut or self._could_show(scene, SettingGrounds(alert), place)
        return float(scene.fabric.time[scene.fabric.device_at(place)]) if is_seen else None

    def _could_show(self, scene: Scene, grounds: SettingGrounds, place: int) -> bool:
        """All that the alert's verdict rested on is still known."""
        fabric, name = scene.fabric, grounds.setting
        if name not in SETTINGS or fabric.device_at(place) not in fabric.facts:
            return False
        if grounds.basis == Basis.LIKE_THINGS:
            compared = self.verdicts(scene).compared.get(name)
            return compared is not None and bool(compared.standing[compared.place(place)] != Standing.UNJUDGED)
        far = scene.peer(place) if grounds.basis == Basis.FAR_END and place > NONE else NONE
        if far != NONE and fabric.device_at(far) not in fabric.facts:
            return False
        if far != NONE and SETTINGS[name].far_end is not FarEnd.ANY and not fabric.setting_text(far, name):
            return False
        witnesses = (name, SETTINGS[name].follows, *SETTINGS[name].told_by)
        return any(fabric.setting_text(place, each) for each in witnesses)

    def gaps(self, scene: Scene) -> Iterator[Gap]:
        is_judged = is_nvswitch(scene)
        for name, compared in self.verdicts(scene).compared.items():
            is_judged = is_judged | by_device(scene, name, compared.is_judged)
        expect = Remedies(gap_remedies.EXPECTATIONS, gap_remedies.EXPECTATIONS)
        yield Gap("like hosts that agree, or the settings of a far end", ~is_judged, expect, is_partial=False)
        for lacks, devices, remedy in remembered(scene, unread_settings) if scene.fabric.settings else ():
            yield Gap(lacks, devices, Remedies(remedy, remedy))


def _verdicts(scene: Scene, expectations: tuple[Expectation, ...]) -> SettingVerdicts:
    """One wrong value is one mistake, however many hosts have it. So is all that one device has of one cause."""
    fabric, compared = scene.fabric, judge_settings(scene, expectations)
    found = [each for comparison in compared.values() for each in wrong_ones(scene, comparison)]
    found += [each for check in CHECKS for each in check(scene, compared)]
    latest = {(each.place, each.setting): each for each in found}
    reviewed = review_lossless_class(scene, list(latest.values()))
    wrong = [each for each in reviewed if each.place < NONE or not is_outside_fabric(scene, each.place)]

    def ties(each: WrongSetting) -> list[Hashable]:
        device = fabric.device_at(each.place)
        is_host = fabric.role[device] == HOST
        alike = (SETTINGS[each.setting].cause, device), (each.setting, each.found, is_host)
        # Only hosts are kept apart, for draining. One map on all of a switch's ports is one mistake.
        return [(tie, each.is_fleet_wide and is_host) for tie in alike]

    def order(each: WrongSetting) -> tuple[object, ...]:
        port = fabric.port_names[each.place] if each.place > NONE else ""
        return natural_order(fabric.nodes[fabric.device_at(each.place)].name), natural_order(port)

    mistakes = connected(with_fleet_wide_marked(scene, sorted(wrong, key=order), compared), ties)
    # The fleet's go first, and so keep their alerts when a host leaves them for one of its own.
    return SettingVerdicts(compared, sorted(mistakes, key=lambda mistake: not mistake[0].is_fleet_wide))
