"""A shard of a cluster has stopped publishing."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic import Field

from collector.engine.analysis.fault import Account, Fault
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.fabric.graph import device_place
from collector.engine.fabric.scene import Scene
from collector.engine.fabric.timeline import Duties
from collector.engine.tuning import Hold, Tuning
from collector.model.alert import Alert
from collector.model.wording import plural, some_of
from collector.parsing.times import duration
from collector.topology.names import natural_order

_MOST_IN_SUMMARY, _MOST_IN_EVIDENCE = 5, 200


class Settings(Tuning):
    same_everywhere = ("enabled", "severity", "hold_s", "silent_s")  # a shard has no ports to select

    hold_s: Hold = 15
    silent_s: float = Field(20, gt=0)


class ShardLost(Detector[Settings]):
    name, settings_type = "shard_lost", Settings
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
    timeline = scene.timeline
    left, duties = set(timeline.devices_of(name)), timeline.shard_duties.get(name, Duties([], []))
    known_as = {target: node.name if (node := scene.fabric.node(target)) else target for target in duties.targets}
    targets = [target for target, device in known_as.items() if device in left or not timeline.knows(device)]
    left.update(known_as[target] for target in targets)
    summary = (
        f"Shard {name} has published nothing for {duration(silent_s)}."
        f" That leaves {plural(len(left), 'device')} unwatched."
    )
    action = f"Check the process of {name} and its link to the broker."
    evidence: dict[str, Any] = {"silent_s": silent_s, "devices_unwatched": len(left)}
    for key, noun, names in (("gnmi_targets", "gNMI target", targets), ("polled_sources", "source", duties.sources)):
        if in_order := sorted(names, key=natural_order):
            summary += f" {plural(len(names), noun)} did not fail over: {some_of(in_order, _MOST_IN_SUMMARY)}."
            evidence[key] = some_of(in_order, _MOST_IN_EVIDENCE)
    if targets or duties.sources:
        action += " If it will stay down, add its targets and sources to another shard's config, and reload that."
    return Account(summary, f"{action} If it was removed, retire it as you would a device.", evidence)
