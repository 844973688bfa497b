"""A collector that is killed and started again, without processes: what it stored, and what its agents send again."""

import json
import random
from collections import Counter, defaultdict

from collector.engine import Engine
from collector.model.alert import Alert
from collector.model.lateness import RESENT_S


class MortalCollector:
    """Only JSON and checkpoints pass from one life to the next."""

    def __init__(self, topology=None, detectors=None):
        self._new_engine = lambda: Engine(detectors, topology)
        self.engine = self._new_engine()
        self._alerts, self._memories, self._progress, self._checkpoints = {}, {}, None, {}
        self.backlogs = defaultdict(list)
        self.published = []

    @property
    def alerts(self):
        return [Alert.from_json(json.loads(each)) for each in self._alerts.values()]

    def take(self, reports, now):
        for report in reports:
            self.backlogs[report.declaration.device].append(report)
        self._step(reports, now)

    def checkpoint(self, devices=None):
        """As an agent does, the backlog keeps the last report that was saved, and those shortly before it."""
        if self.engine.diagnoser.stage.timeline.catching_up:
            return
        self._save_progress()
        for checkpoint in self.engine.ports.devices.checkpoints(list(self.backlogs) if devices is None else devices):
            self._checkpoints[checkpoint.declaration.device] = checkpoint
            kept = 1 + int(RESENT_S // checkpoint.declaration.interval_s)
            del self.backlogs[checkpoint.declaration.device][:-kept]

    def restart(self, now, rounds=None):
        """`rounds` lists the devices that reconnect in each round; without it they all come in one."""
        self.engine = self._new_engine()
        for checkpoint in self._checkpoints.values():
            self.engine.restore(checkpoint)
        memories = {key: json.loads(each) for key, each in self._memories.items()}
        self.engine.diagnoser.restore(self.alerts, memories, self._progress and json.loads(self._progress), now)
        for devices in [[], *(rounds or [list(self.backlogs)])]:
            self._step([report for device in devices for report in self.backlogs[device]], now)

    def _step(self, reports, now):
        for alert in self.engine.step(reports, now):
            self.published.append(alert)
            self._alerts[alert.id] = json.dumps(alert.to_json(with_series=True))
            self._memories[alert.id] = json.dumps(self.engine.diagnoser.alerts.memory(alert.id))
            self._save_progress()
        assert not self.engine.ports.failures and not self.engine.diagnoser.stage.failures

    def _save_progress(self):
        self._progress = json.dumps(self.engine.diagnoser.stage.progress.to_json())


def outcomes(alerts):
    """By cable, since a link that is down may be named at either end."""
    return Counter(
        (each.kind, each.state, frozenset({(each.device, each.port), (each.peer_device, each.peer_port)}))
        for each in alerts
    )


def live_with_kills(steps, seed, calm_steps=40):
    """The alerts from `steps` of (reports, now), with kills, checkpoints and reconnections at random moments."""
    chance, collector = random.Random(seed), MortalCollector()
    kill_share, save_share = chance.choice([0.1, 0.3, 0.6]), chance.choice([0.17, 0.5, 0.9])
    for number, (reports, now) in enumerate(steps):
        collector.take(reports, now)
        devices = sorted(collector.backlogs)
        collector.checkpoint([each for each in devices if number == 5 or chance.random() < save_share])
        if 5 < number < len(steps) - calm_steps and chance.random() < kill_share:
            chance.shuffle(devices)
            count = chance.choice([1, 2, 4])
            collector.restart(now, [devices[turn::count] for turn in range(count)])
    return collector.alerts
