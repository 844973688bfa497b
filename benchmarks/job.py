"""How fast the verdict on a 1,024-GPU job's day comes, from the fabric to its JSON. Prints one line of JSON."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.synthetic import HOST_PORTS, SyntheticFabric
from collector.alerting.ledger import Ledger
from collector.answers.impact.answer import impact
from collector.answers.view import FabricView
from collector.engine.diagnoser import Diagnoser
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert, FaultyPlace
from collector.model.component_health import ComponentHealth
from collector.model.history import DAY_S, ROLL_UP_S
from collector.model.samples import MAX_INTERVAL_S
from collector.model.updates import COUNTED, SIGNAL, SIGNALS, Tally, Update
from collector.store.events import alert_event
from collector.store.history.history import History
from collector.store.records import RecordStore

_SINCE, _GPUS, _ALERTS = 20_800.0 * DAY_S, 1024, 5000
_LEVELS = {"oper_up": 1, "was_up": 1, "speed_gbps": 400, "error_rate": 0, "pre_fec_ber": 1e-9, "tx_utilization": 0.4}


def measure_job(ports: int) -> dict[str, float]:
    """The day is not yet sealed, which is the slower case. Each of the job's NICs retransmits a little all day."""
    fabric, diagnoser, now = SyntheticFabric(ports), Diagnoser(), _SINCE
    nics = min(_GPUS, fabric.hosts * HOST_PORTS)
    nodes = [name for name, _ in fabric.devices[: nics // HOST_PORTS]]
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(RecordStore(Path(folder))) as store,
        closing(History(Path(folder) / "history", lambda: now)) as history,
    ):
        store.apply(alert_event(each.to_json(with_series=True)) for each in _alerts(fabric))
        for update in _day(fabric, nics):
            now = update.now
            history.record(update)
            history.save()
        diagnoser.take(update, now)
        diagnoser.step(now, everything=True)
        tries, looks_s = [], list[float]()

        def look(read: Callable[[Scene], Any]) -> Any:
            began = time.process_time()
            copied = read(diagnoser.stage.scene(now))
            looks_s.append(time.process_time() - began)
            return copied

        view = FabricView(diagnoser, look, Ledger(store, ComponentHealth(), lambda: now, []), history, lambda: now)
        for _ in range(3):  # the first pays for loading parts of pandas
            began = time.process_time()
            looks_s.clear()
            answer = impact(view, nodes, _SINCE + 1, now)
            json.dumps(answer)
            tries.append((time.process_time() - began, sum(looks_s)))
    assert answer["examined"] == {"nodes": len(nodes), "links": nics, "uplinks": nics} and not answer["unwatched"]
    whole_s, in_engine_s = np.median(tries, axis=0).tolist()
    return {"ports": ports, "verdict_cpu_s": whole_s, "first_cpu_s": tries[0][0], "in_engine_cpu_s": in_engine_s}


def _day(fabric: SyntheticFabric, nics: int) -> Iterator[Update]:
    """One sample for each roll-up."""
    columns = fabric.declaration(0).columns  # one object, as the collector keeps them
    declarations = [
        replace(fabric.declaration(device), columns=columns, interval_s=MAX_INTERVAL_S)
        for device in range(len(fabric.devices))
    ]
    summary = np.full((len(SIGNALS), fabric.size), np.nan, np.float32)
    for name, level in _LEVELS.items():
        summary[SIGNAL[name]] = level
    rises = np.zeros((len(COUNTED), nics))
    rises[COUNTED.index("retransmissions")] = 5
    for now in np.arange(_SINCE + 1, _SINCE + DAY_S, ROLL_UP_S).tolist():
        times, spans_s = np.full(len(declarations), now), np.full(len(declarations), ROLL_UP_S * (now > _SINCE + 1))
        yield Update("", now, _SINCE, declarations, times, summary, tally=Tally.of(spans_s, rises))


def _alerts(fabric: SyntheticFabric) -> Iterator[Alert]:
    """Spread over the fabric and the day. Each names 32 hosts, as the fault of an uplink does."""
    random = np.random.default_rng(0)
    for number, port in enumerate(random.integers(fabric.size, size=_ALERTS).tolist()):
        near, far, at = fabric.endpoint(port), fabric.endpoint(fabric.peer[port]), _SINCE + number * DAY_S / _ALERTS
        first = int(random.integers(fabric.hosts // 32)) * 32
        hosts = tuple(name for name, _ in fabric.devices[first : first + 32])
        alert = Alert(str(number), str(number), "bad_link", "warning", *near, at, at, "It is noisy.", "Clean it.")
        yield replace(alert, resolved_at=at + 600, hosts=hosts, faulty=(FaultyPlace(*near, *far),))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.job", description=__doc__)
    parser.add_argument("--ports", type=int, default=262_144, help="of the fabric; a multiple of 1,024")
    print(json.dumps(measure_job(parser.parse_args().ports)))


if __name__ == "__main__":
    main()
