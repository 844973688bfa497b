"""The view of a fabric without a daemon: a replay, whose alerts and history are kept in a temporary folder."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from collector.alerting.ledger import Ledger
from collector.answers.impact.answer import impact
from collector.answers.view import FabricView
from collector.engine import Engine
from collector.model.alert import Alert
from collector.model.component_health import ComponentHealth
from collector.model.document import Document
from collector.sources.common.steps import Step
from collector.sources.recordings.replay import replay
from collector.store.events import alert_event
from collector.store.history.history import History
from collector.store.records import RecordStore
from collector.store.setups import SetupNotes, facts_of

_STEPS_PER_SAVE = 100  # what is not saved waits in memory


@contextmanager
def replayed(steps: Iterable[Step], engine: Engine) -> Iterator[tuple[list[Alert], FabricView]]:
    """The alerts of `replay`, and the fabric as it stood at the last step."""
    now, stage = 0.0, engine.diagnoser.stage

    def remembered() -> Iterator[Step]:
        nonlocal now
        setups = SetupNotes(store)
        for number, step in enumerate(steps, 1):
            now = step.now
            yield step
            changed, departed = setups.changes(scene := stage.scene(now))
            store.apply([*departed, *setups.events(facts_of(scene, changed), now)])
            if number % _STEPS_PER_SAVE == 0:
                history.save()

    with (
        TemporaryDirectory(prefix="fabricwatch-") as folder,
        closing(RecordStore(Path(folder))) as store,
        closing(History(Path(folder, "history"), lambda: now)) as history,
    ):
        engine.diagnoser.on_update = lambda update: history.record(update, stage.silence)
        alerts = replay(remembered(), engine)
        store.apply(alert_event(alert.to_json(with_series=True)) for alert in alerts)
        ledger = Ledger(store, ComponentHealth(), lambda: now, receivers=[])
        yield alerts, FabricView(engine.diagnoser, lambda read: read(stage.scene(now)), ledger, history, lambda: now)


def impact_throughout(view: FabricView, nodes: Sequence[str]) -> Document:
    """From the first sample. Devices begin up to an interval apart, and that wait alone does not rule out `no`."""
    now = view.clock()
    firsts = view.history.unwatched(-1, now).groupby("device")["until"].min().tolist() or [now]
    latest = min(firsts) + view.look(lambda scene: scene.fabric.interval.max(initial=0))
    whole = impact(view, nodes, min(firsts), now)
    return whole if whole["findings"] else impact(view, nodes, max(each for each in firsts if each <= latest), now)
