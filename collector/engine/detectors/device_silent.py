"""A device's telemetry has stopped, though nothing says that the device has."""

from collections.abc import Hashable, Iterator
from functools import partial

import numpy as np
from pydantic import Field

from collector.engine.analysis.fault import Account, Fault, connected, grouped
from collector.engine.analysis.host_adapters import has_failed_reader
from collector.engine.analysis.outages import Outages, heard_again_at
from collector.engine.analysis.together import CLOCKS_APART_S, SEVERAL, coinciding, neighbourhood
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.fabric.graph import device_place
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import Hold, Tuning
from collector.model.alert import Alert
from collector.model.lateness import DEFAULT_SILENCE, SilenceLimit
from collector.model.wording import plural
from collector.parsing.times import duration


class Settings(Tuning):
    same_everywhere = ("intervals", "at_least_s", "together")

    hold_s: Hold = 30
    intervals: float = Field(DEFAULT_SILENCE.intervals, ge=1.5)
    at_least_s: float = Field(DEFAULT_SILENCE.at_least_s, ge=0)
    together: int = Field(10, ge=2)


class DeviceSilent(Detector[Settings]):
    name, settings_type = "device_silent", Settings
    groups = True
    implies = Implications(blinds=True)

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        yield from self._wholly_silent(scene)
        if "failed_reader" in scene.fabric.settings:
            yield from self._without_adapters(scene)

    def _without_adapters(self, scene: Scene) -> Iterator[Fault]:
        fabric, since = scene.fabric, dict[int, float]()
        for device in np.flatnonzero(has_failed_reader(scene) & scene.fresh).tolist():
            episode = self.episodes.note(device, float(fabric.time[device]), float(fabric.interval[device]))
            if device_place(device) in self.alerted or episode.lasts(2, 2 * self.settings.at_least_s):
                since[device] = episode.since
        devices = sorted(since, key=lambda each: (device_place(each) not in self.alerted, fabric.nodes[each].name))
        is_common = len(devices) >= self.settings.together
        for group in grouped(devices, lambda each: is_common or self.alerted.get(device_place(each), (each,))):
            places, seen_at = [device_place(each) for each in group], float(fabric.time[group].max())
            account = partial(_reader_account, scene, group, seen_at - since[group[0]])
            yield Fault(places[0], since[group[0]], seen_at, False, account, places)

    def _wholly_silent(self, scene: Scene) -> Iterator[Fault]:
        silent = scene.silent
        if scene.timeline.catching_up:  # the rest may yet send their backlogs, so only a gap within one counts
            silent = {device: times for device, times in silent.items() if times[1] <= scene.time}
        if not silent:
            return
        outages = scene.view(Outages)
        # Devices fall silent one by one as their intervals run out, so count those that are about to as well.
        quiet = scene.quiet_devices(SilenceLimit(1.5, self.settings.at_least_s / 2)) | silent
        heard = {each: quiet[each][0] for each in quiet.keys() - outages.dead.keys() - outages.undecided}
        ties = self._ties(scene, heard)
        overdue = sorted(silent.keys() & heard.keys(), key=lambda each: scene.fabric.nodes[each].name)
        for group in connected(overdue, ties.__getitem__):
            since, found_at = silent[group[0]]
            places = [device_place(each) for each in group]
            yield Fault(places[0], since, found_at, False, partial(_account, scene, group, found_at - since), places)

    def _ties(self, scene: Scene, heard: dict[int, float]) -> dict[int, list[Hashable]]:
        """Devices that stopped together are one fault if they are many, or several that stand near each other."""
        ties: dict[int, list[Hashable]] = {each: [self.alerted.get(device_place(each), each)] for each in heard}
        within_s = CLOCKS_APART_S + float(scene.fabric.interval[list(heard)].max(initial=0))
        for together in coinciding(heard, heard.__getitem__, within_s):
            groups = [together]
            if len(together) < self.settings.together:
                groups = [near for near in connected(together, partial(neighbourhood, scene)) if len(near) >= SEVERAL]
            for group in groups:
                for each in group:
                    ties[each].append(("with", group[0]))
        return ties

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        return None if scene.fabric.setting_text(place, "failed_reader") else heard_again_at(scene, place)


def _reader_account(scene: Scene, group: list[int], silent_s: float) -> Account:
    places = [device_place(each) for each in group]
    name, reader = scene.fabric.nodes[group[0]].name, scene.fabric.setting_text(places[0], "failed_reader")
    others = f" The same goes for {plural(len(group) - 1, 'other host')}." if len(group) > 1 else ""
    return Account(
        f"{name} still reports, but {reader} has stopped giving its adapters. Faults on them cannot be seen.{others}",
        f"Check that {reader} runs on {name}, and read its log. One file that it cannot read stops all adapters'"
        " series, so also see whether `ibstat` lists them all.",
        {"silent_s": silent_s, "devices": len(group), "reader": reader},
        affected=places,
        faulty=places,
    )


def _account(scene: Scene, group: list[int], silent_s: float) -> Account:
    name, evidence = scene.fabric.nodes[group[0]].name, {"silent_s": silent_s, "devices": len(group)}
    if len(group) == 1:
        action = f"Check the agent or gNMI service on {name}, and its management link. If it was removed, retire it."
        return Account(
            f"{name} has sent nothing for {duration(silent_s)}. Faults on it cannot be seen.", action, evidence
        )
    summary = f"{name} and {len(group) - 1:,} other devices stopped reporting together, {duration(silent_s)} ago."
    action = "Check what they share: power, the management network, an expired certificate, or a change to the agents."
    places = [device_place(each) for each in group]
    return Account(summary, action, evidence, affected=places, faulty=places)
