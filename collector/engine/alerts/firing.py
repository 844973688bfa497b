"""The alerts that fire or ended lately, and the changes to them that have yet to be passed on."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from collector.engine.alerts.acknowledging import acknowledged, inherited
from collector.engine.alerts.compose import locate
from collector.engine.alerts.ended import EndedAlerts
from collector.engine.alerts.inhibition import family_of
from collector.engine.alerts.next_step import NextStep
from collector.engine.alerts.open_alert import OpenAlert
from collector.engine.alerts.remedy import as_held
from collector.engine.alerts.showing import ended
from collector.engine.detectors.base import Detector
from collector.engine.fabric.graph import Fabric
from collector.model.alert import Alert


class FiringAlerts:
    def __init__(self, detectors: dict[str, Detector[Any]], fabric: Fabric) -> None:
        self._detectors, self._fabric = detectors, fabric
        self.open: dict[str, OpenAlert] = {}
        self.ended = EndedAlerts()
        self._changed: dict[str, Alert] = {}
        self._index: dict[tuple[str, int], list[OpenAlert]] = {}
        self._located_version = -1
        self.needs_advice = False  # an alert has begun or ended

    @property
    def firing(self) -> list[Alert]:
        return [entry.alert for entry in self.open.values()]

    def placed(self) -> list[tuple[Alert, int]]:
        return [(entry.alert, entry.place) for entry in self.open.values() if entry.place is not None]

    def last_signs(self) -> list[tuple[Alert, float]]:
        """Each firing alert, and when this process last saw its fault."""
        return [(entry.alert, entry.seen_at) for entry in self.open.values()]

    def set_next_step(self, alert_id: str, step: NextStep | None) -> None:
        entry = self.open[alert_id]
        entry.next_step = step
        if step:
            entry.worst = entry.worst and entry.worst._replace(wording=entry.worst.wording | {"action": step.action})
            self.amend(alert_id, action=step.action, left_to_soak=step.left_to_soak)

    def take_changes(self) -> list[Alert]:
        changed, self._changed = self._changed, {}
        return list(changed.values())

    def memory(self, alert_id: str) -> dict[str, Any] | None:
        """What `restore` needs of a firing alert beyond the alert itself, as JSON. None once it has ended."""
        entry = self.open.get(alert_id)
        return entry.memory(self._fabric) if entry else None

    def restore(self, alerts: list[Alert], memories: Mapping[str, dict[str, Any] | None] | None = None) -> None:
        """Firing alerts, and those that ended lately, as stored. They replace whatever is held."""
        self.open, self.ended, self._changed, self._located_version = {}, EndedAlerts(), {}, -1
        for alert in sorted(alerts, key=lambda alert: alert.detected_at):
            if alert.resolved_at is not None:
                self.ended.add(alert)
            elif detector := self._detectors.get(alert.kind):
                self.open[alert.id] = entry = OpenAlert(as_held(alert), detector)
                if memory := (memories or {}).get(alert.id):
                    entry.recall(memory)
        self.locate()
        self.share_places()
        self._located_version = -1  # devices may yet be declared

    def amend(self, alert_id: str, **changes: Any) -> Alert | None:
        """None if no such alert is firing."""
        entry = self.open.get(alert_id)
        if entry and any(getattr(entry.alert, name) != value for name, value in changes.items()):
            entry.alert = self._changed[alert_id] = replace(entry.alert, **changes)
        return entry.alert if entry else None

    def acknowledge(self, alert_id: str, at: float, by: str, note: str) -> bool:
        """False if no such alert is firing."""
        entry = self.open.get(alert_id)
        return bool(entry and self.amend(alert_id, **acknowledged(entry.alert, at, by, note)))

    def resolve_device(self, device: str, now: float) -> int:
        entries = [entry for entry in self.open.values() if entry.alert.device == device]
        for entry in entries:
            self.end(entry, now, f"{device} was retired.")
        return len(entries)

    def resolve_if_quiet(self, alert_id: str, since: float, time: float, resolution: str) -> None:
        """For an alert that may be waiting a day for its fault to return."""
        if -math.inf < self.open[alert_id].last_sign <= since:
            self.end(self.open[alert_id], time, resolution)

    def locate(self) -> None:
        fabric, self._index = self._fabric, {}
        for entry in self.open.values():
            if self._located_version != fabric.version:
                entry.place, entry.places = locate(fabric, entry.alert, entry.detector.groups)
                entry.symptoms.locate(fabric)
            for place in entry.places:
                self._index.setdefault((family_of(entry.alert.kind), place), []).append(entry)
        self._located_version = fabric.version

    def at(self, kind: str, places: Iterable[int], cause: str | None = None) -> set[OpenAlert]:
        """The alerts of this kind's family that had these places at the last `locate`, and this cause if given."""
        found = (entry for place in places for entry in self._index.get((family_of(kind), place), ()))
        return {entry for entry in found if cause in (None, entry.alert.cause)}

    def share_places(self) -> None:
        for detector in self._detectors.values():
            detector.alerted, detector.alerted_by_cause = {}, {}
        for entry in self.open.values():
            entry.detector.alerted |= dict.fromkeys(entry.places, entry.alert.id)
            if entry.detector.implies.alert_per_cause:
                entry.detector.alerted_by_cause.setdefault(entry.alert.cause, set()).update(entry.places)

    def begin(self, entry: OpenAlert) -> None:
        self.open[entry.alert.id], self.needs_advice = entry, True
        self.publish(entry)

    def publish(self, entry: OpenAlert) -> None:
        self._changed[entry.alert.id] = entry.alert

    def supersede(self, entries: list[OpenAlert], heir: OpenAlert, time: float) -> None:
        """The heir of a new alert carries on the incident, and its acknowledgement."""
        for entry in entries:
            old = entry.alert
            is_new = heir.alert.id == heir.alert.incident_id and heir.alert.detected_at >= old.detected_at
            if is_new and heir.alert.id in self._changed:
                self.amend(
                    heir.alert.id, incident_id=old.incident_id, started_at=min(old.started_at, heir.alert.started_at)
                )
            if is_new and old.acknowledgements:
                self.amend(heir.alert.id, **inherited(old, heir.alert))
            self.end(entry, time, f"The {heir.alert.kind} alert at {heir.alert.place_name} took over.", heir.alert.id)

    def end(self, entry: OpenAlert, time: float, resolution: str, heir: str | None = None) -> None:
        ended_at = max(time, entry.alert.detected_at)
        stretches = ended(entry.showing.stretches(entry.alert, None), ended_at)
        alert = replace(entry.at_its_worst(), stale=False, clearing=False, stretches=stretches)
        alert = replace(alert, resolved_at=ended_at, resolution=resolution, superseded_by=heir)
        del self.open[alert.id]
        self.needs_advice = True
        self.ended.add(alert, entry.worst)
        self._changed[alert.id] = alert
