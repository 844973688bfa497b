"""A shard of a cluster has stopped publishing."""

from collections.abc import Iterator
from functools import partial

from pydantic import Field

from collector.engine.analysis.fault import Account, Fault, plural
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.fabric.graph import device_place
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import Hold, Tuning
from collector.model.alert import Alert
from collector.parsing.times import duration


class Settings(Tuning):
    hold_s: Hold = 15
    silent_s: float = Field(20, gt=0)


class ShardLost(Detector[Settings]):
    name, settings_type = "shard_lost", Settings
    family = "shard"
    implies = Implications(blinds=True)

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        for name, heard_at in scene.timeline.shards_heard_at.items():
            node, silent_s = scene.fabric.node(name), scene.now - max(heard_at, scene.timeline.listening_since)
            if node and silent_s > self.settings.silent_s:
                account = partial(_account, scene, name, scene.now - heard_at)
                yield Fault(device_place(node.index), heard_at, scene.now, False, account)

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        return scene.timeline.shards_heard_at.get(alert.device)


def _account(scene: Scene, name: str, silent_s: float) -> Account:
    left = len(scene.timeline.devices_of(name))
    return Account(
        f"Shard {name} has published nothing for {duration(silent_s)}. That leaves {plural(left, 'device')} unwatched.",
        f"Check the process of {name} and its link to the broker. If it was removed, retire it as you would a device.",
        {"silent_s": silent_s, "devices_unwatched": left},
    )
