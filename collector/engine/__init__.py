"""The stages in order. No I/O and no clock: the daemon, `analyze`, the evaluation and the tests all drive this."""

from collections.abc import Iterable, Mapping, Sequence

from collector.engine.alerts.drain import DrainSettings
from collector.engine.alerts.remedy import in_turn
from collector.engine.detectors.coverage import Coverage
from collector.engine.diagnoser import Diagnoser
from collector.engine.ports.devices import Checkpoint
from collector.engine.ports.stage import PortStage
from collector.engine.selectors import Ignored
from collector.engine.tuning import Tuning
from collector.model.alert import Alert
from collector.model.samples import Report
from collector.topology.graph import Topology


class Engine:
    def __init__(
        self,
        detectors: Mapping[str, Tuning] | None = None,
        topology: Topology | None = None,
        drain: DrainSettings | None = None,
        source: str = "",
        ignore: Sequence[Ignored] = (),
    ) -> None:
        self.diagnoser = Diagnoser(detectors, drain)
        self.diagnoser.stage.retune(detectors or {}, ignore)
        self.ports = PortStage(
            [each for each in self.diagnoser.detectors.values() if each.settings.ever_enabled], source
        )
        self._now = 0.0
        if topology:
            self.set_topology(topology)

    def set_topology(self, topology: Topology) -> None:
        self.ports.devices.set_plan(topology)
        self.diagnoser.set_topology(topology)

    def restore(self, checkpoint: Checkpoint) -> None:
        reporter = self.ports.devices.restore(checkpoint)
        self.diagnoser.expect(reporter.declaration, reporter.time, source="")

    def step(self, reports: Iterable[Report], now: float) -> list[Alert]:
        """Returns the alerts that changed. A device's reports come oldest first."""
        self._now = now
        for update in self.ports.step(reports, now, for_history=self.diagnoser.on_update is not None):
            self.diagnoser.take(update, now)
        return self.diagnoser.step(now)

    def finish(self) -> list[Alert]:
        """At the end of a recording: the last changes, and the latest evidence of what is still firing."""
        changed = self.diagnoser.step(self._now, everything=True)
        return [alert for alert in changed if alert.resolved_at is not None] + list(
            map(in_turn, self.diagnoser.alerts.firing)
        )

    def coverage(self) -> Coverage:
        """At the end of a recording: what could not be seen, going by the last sample of each device."""
        scene = self.diagnoser.stage.scene(self._now)
        return Coverage(scene, self.diagnoser.detectors.values(), scene.fabric.monitored)

    def excuse(self, device: str) -> None:
        """Stop expecting samples from a device, until it sends one."""
        self.diagnoser.stage.timeline.excuse(self.diagnoser.name_of(device))
