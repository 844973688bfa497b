"""What every detector has in common."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from collector.engine.analysis.episodes import Episodes
from collector.engine.analysis.fault import Account, Fault, Proof
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import Gap, Need
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import device_place
from collector.engine.fabric.scene import Scene
from collector.engine.ports.batch import Batch, Suspects
from collector.engine.ports.stage import plain_evidence
from collector.engine.tuning import Tuning
from collector.model.alert import Alert
from collector.model.updates import Finding

_Settings = TypeVar("_Settings", bound=Tuning)


class Detector(Generic[_Settings]):
    """One kind of alert.

    `watch` runs in the port stage, on arrays, and keeps its state in the batch's columns. `diagnose` runs in the
    fabric stage, perhaps in another process, and learns of `watch` only through findings.
    """

    name: ClassVar[str]
    settings_type: ClassVar[type[Tuning]]
    implies: ClassVar[Implications]
    # On a device that lacks one of these, `coverage` calls the detector blind.
    needs: ClassVar[tuple[Need, ...]] = ()
    # One of these must be known at the alert's port, or at its peer, for the fault to count as gone.
    watches: ClassVar[tuple[str, ...]] = ()
    peer_watches: ClassVar[tuple[str, ...]] = ()
    # The signals in which `diagnose` looks for faults, beside its findings. It is not run until the detector has had
    # a finding or an alert, or some port has given one of these. None: it is always run.
    scans: ClassVar[tuple[str, ...] | None] = None
    # For a detector that scans the whole fabric for something slow.
    period_s: ClassVar[float] = 0.0
    # Its `affected` are fellow members of one fault, not victims.
    groups: ClassVar[bool] = False
    # Its members show the fault at different moments, so one that is quiet still belongs to the alert.
    intermittent: ClassVar[bool] = False
    # The kind and the cause under which an earlier release stored this fault. Its alert carries on that incident.
    succeeds: ClassVar[tuple[str, str] | None] = None

    def __init__(self, settings: _Settings) -> None:
        self.settings = settings
        self.episodes = Episodes()
        # By place, the id of its open alert of this kind. With it, a group that recovers in stages stays one fault.
        self.alerted: dict[int, str] = {}
        self.alerted_by_cause: dict[str | None, set[int]] = {}  # for a kind with `alert_per_cause`

    def watch(self, samples: Batch) -> Suspects | None:
        return None

    def diagnose(self, scene: Scene) -> Iterable[Fault]:
        raise NotImplementedError

    def port_faults(self, scene: Scene, account: Callable[[Scene, int, Finding], Account]) -> list[Fault]:
        """One for each finding, for a kind that needs no other port's word."""
        return [
            Fault(row, each.since, each.seen_at, each.critical, partial(account, scene, row, each))
            for row, each in scene.findings(self.name).items()
        ]

    def prove(self, snapshot: Batch) -> Iterable[Proof]:
        """What one or two saved readings show, for `inspect`. Most kinds need time, or the rest of the fabric."""
        return ()

    def found_in(self, snapshot: Batch) -> Iterator[Finding]:
        """What `watch` finds where nothing has to last."""
        if suspects := self.watch(snapshot):
            for port in np.flatnonzero(suspects.ports).tolist():
                yield Finding(self.name, "", port, 0.0, 0.0, False, plain_evidence(suspects.evidence(port)))

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        """The time of the latest sample that could have shown the fault; None if nothing can tell."""
        if place < NONE:
            node = scene.fabric.nodes[device_place(place)]
            known = any(not np.isnan(scene.last(signal)[node.declared_rows]).all() for signal in self.watches)
            return float(scene.fabric.time[node.index]) if known else None
        ends = ((place, self.watched_for(alert)), (scene.peer(place), self.peer_watches))
        times = [
            scene.sampled_at(row)
            for row, signals in ends
            if scene.value("admin_up", row) == 0 or any(not np.isnan(scene.value(each, row)) for each in signals)
        ]
        return max(times, default=None)

    def gaps(self, scene: Scene) -> Iterable[Gap]:
        """For `coverage`, beside its `needs`."""
        return ()

    def watched_for(self, alert: Alert) -> tuple[str, ...]:
        return self.watches

    def tuned(self, key: str, scene: Scene, rows: Any) -> Any:
        """A cable's fault may be placed at either end, so for those kinds an override may name either."""
        return self.settings.value(key, scene.traits(rows, either_end=self.implies.takes_out_cable))
