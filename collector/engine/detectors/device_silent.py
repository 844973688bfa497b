"""A device's telemetry has stopped, though nothing says that the device has."""

from collections.abc import Iterator
from functools import partial

from pydantic import Field

from collector.engine.analysis.fault import Account, Fault, connected, duration
from collector.engine.analysis.outages import Outages, heard_again_at
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.fabric.graph import device_place
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import Hold, Tuning
from collector.model.alert import Alert
from collector.model.lateness import DEFAULT_SILENCE, SilenceLimit

_TOGETHER_S = 30.0


class Settings(Tuning):
    hold_s: Hold = 30
    intervals: float = Field(DEFAULT_SILENCE.intervals, ge=1.5)
    at_least_s: float = Field(DEFAULT_SILENCE.at_least_s, ge=0)
    together: int = Field(10, ge=2)


class DeviceSilent(Detector[Settings]):
    name, settings_type = "device_silent", Settings
    family, rank, groups = "device", 1, True
    implies = Implications(blinds=True)

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        silent = scene.silent
        if scene.timeline.catching_up:  # the rest may yet send their backlogs, so only a gap within one counts
            silent = {device: times for device, times in silent.items() if times[1] <= scene.time}
        if not silent:
            return
        dead = scene.view(Outages).dead
        # Devices fall silent one by one as their intervals run out, so count those that are about to as well.
        quiet = scene.quiet_devices(SilenceLimit(1.5, self.settings.at_least_s / 2))
        devices = sorted(
            (each for each in quiet | silent if each not in dead), key=lambda each: scene.fabric.nodes[each].name
        )
        heard = {each: (silent.get(each) or quiet[each])[0] for each in devices}
        for together in connected(devices, lambda each: (heard[each] // _TOGETHER_S, heard[each] // _TOGETHER_S + 1)):
            overdue = [each for each in together if each in silent]
            for group in (
                [overdue] if overdue and len(together) >= self.settings.together else [[each] for each in overdue]
            ):
                since, found_at = silent[group[0]]
                places = [device_place(each) for each in group]
                yield Fault(
                    places[0], since, found_at, False, partial(_account, scene, group, found_at - since), places
                )

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        return heard_again_at(scene, place)


def _account(scene: Scene, group: list[int], silent_s: float) -> Account:
    name, evidence = scene.fabric.nodes[group[0]].name, {"silent_s": silent_s, "devices": len(group)}
    if len(group) == 1:
        action = f"Check the agent or gNMI service on {name}, and its management link. If it was removed, retire it."
        return Account(
            f"{name} has sent nothing for {duration(silent_s)}. Faults on it cannot be seen.", action, evidence
        )
    summary = f"{name} and {len(group) - 1:,} other devices stopped reporting together, {duration(silent_s)} ago."
    action = "Check what they share: the management network, a certificate that expired, or a change to the agents."
    places = [device_place(each) for each in group]
    return Account(summary, action, evidence, affected=places, faulty=places)
