"""A week in which devices, ports and faults come and go."""

import gc
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace
from functools import lru_cache

import pytest

from collector.model.alert import unix_seconds
from collector.model.samples import Endpoint, Port
from tests.daemon.processes import plain_device, plain_report
from tests.harness import Collector

pytestmark = pytest.mark.slow


def devices_at(hour):
    """Three hosts, of which one is replaced each hour, on a leaf whose ports are named after them."""
    hosts = [plain_device(f"host-{number}", interval_s=60) for number in range(hour, hour + 3)]
    ports = tuple(Port(f"to-{each.device}", Endpoint(each.device, "swp1"), f"SN-{each.device}") for each in hosts)
    return [*hosts, replace(plain_device("leaf01", interval_s=60), ports=ports)]


def live_one_hour(collector, hour):
    devices = devices_at(hour)

    def examine():
        for minute in range(0, 60, 2):  # every other report is lost, which halves the work
            now = collector.clock.now = collector.clock.now + 120
            bad = devices[0] if 10 <= minute < 20 else None
            collector.daemon.role.step(
                [plain_report(each, now, 2e-4 if each is bad else 1e-9) for each in devices], now
            )

    collector.in_engine(examine)
    collector.run(
        collector.service.fabric_side.add_silence(
            device=f"host-{hour}", starts_at=collector.clock(), ends_at=collector.clock() + 600
        )
    )
    collector.run(collector.service.port_side.checkpoint(everything=True))
    collector.run(collector.service.fabric_side.expire())
    collector.run(collector.service.port_side.forget_departed())
    collector.run(collector.service.fabric_side._history_keeper.save())
    collector.run(collector.service.fabric_side._history_keeper.tidy())


def empty_bounded_caches():
    """They take thousands of names to fill, and until then look like a leak."""
    cached = type(lru_cache(int))
    for each in gc.get_objects():
        if type(each) is cached and each.cache_info().maxsize:
            each.cache_clear()


def sizes(collector, directory):
    service, found = collector.service, {}
    for name in ("alerts.db", "ports.db"):
        with closing(sqlite3.connect(directory / name)) as db:
            found[name] = db.execute("PRAGMA page_count").fetchone()[0]
    collector.run(collector.daemon.role.recall.recall())  # or its timer could have a query's frames in memory now
    empty_bounded_caches()
    gc.collect()
    arrays = {
        "port rows": service.port_side.stage.state.capacity,
        "fabric rows": len(service.fabric_side.diagnoser.stage.fabric.owner),
        "devices in history": len(service.fabric_side.history._recorder.directory.entries),
        "files of history": len(list((directory / "history").rglob("*"))),
    }
    return found | arrays | {"nodes": len(service.fabric_side.diagnoser.stage.fabric.nodes)}, sys.getallocatedblocks()


def test_seven_days_of_churn_leave_memory_and_disk_flat(tmp_path):
    with Collector(tmp_path, {"retention_days": 1}) as collector:
        for hour in range(7 * 24):
            if hour == 3 * 24:  # a day to forget a device, and another for its alert to expire
                settled, settled_blocks = sizes(collector, tmp_path)
            live_one_hour(collector, hour)
        final, final_blocks = sizes(collector, tmp_path)

        assert all(final[name] <= settled[name] * 1.1 for name in settled), (settled, final)
        assert final_blocks - settled_blocks < 2000  # after 96 more devices, 192 alerts and 2,880 rounds
        assert sum(path.stat().st_size for path in tmp_path.rglob("*")) < 15e6  # with three write-ahead logs
        ended = [unix_seconds(alert["resolved_at"]) for alert in collector.alerts(state="resolved")]
        assert len(ended) >= 24 and min(ended) >= collector.clock() - 86_400
        assert len(collector.service.fabric_side.ledger.store.records("silence")) <= 25
        assert not any(collector.service.problems().values())
