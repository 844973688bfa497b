"""What history costs a daemon and its disk, and how fast it answers. Prints a table, then one line of JSON."""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.daemon_load import measure_daemon
from benchmarks.fleet import Load
from benchmarks.synthetic import HOST_PORTS, SyntheticFabric
from collector.answers.port_history import port_history
from collector.cli.output import print_table
from collector.model.history import DAY_S, MINUTE_S, ROLL_UP_S
from collector.model.samples import MAX_INTERVAL_S, Declaration
from collector.model.updates import COUNTED, SIGNAL, SIGNALS, Tally, Update
from collector.store.history.days import SealedDay
from collector.store.history.history import History
from collector.store.history.sealing import seal

_DAY, _MONTH_DAYS, _JOB_GPUS, _STORED_PORTS = 20_800, 30, 1024, 262_144
_SAMPLED_HOSTS = 128
BUDGET = {
    "cpu_on_over_off": 1.15,
    "rss_on_over_off": 1.10,
    "bytes_per_port_day": 1000,
    "traffic_bytes_per_port_day": 40,
    "port_month_cpu_s": 0.5,
    "job_day_cpu_s": 2,
    "job_unsealed_day_cpu_s": 2,
}


def measure_history(
    ports: int, warm_up_s: float, seconds: float, stored_ports: int = _STORED_PORTS
) -> dict[str, float]:
    """A size of 0 leaves out that half."""
    with tempfile.TemporaryDirectory() as folder:
        figures = _overhead(Path(folder), ports, warm_up_s, seconds) if ports else {}
        if stored_ports:
            figures |= _store(Path(folder) / "history", stored_ports) | _traffic(Path(folder), stored_ports)
        return figures


def print_history(figures: dict[str, float]) -> None:
    rows = [
        (name, f"{value:,.0f}" if value >= 100 else f"{value:.3g}", BUDGET.get(name)) for name, value in figures.items()
    ]
    print_table(("History", "Measured", "Budget"), rows)


def _overhead(folder: Path, ports: int, warm_up_s: float, seconds: float) -> dict[str, float]:
    """Two daemons at the same time, so that the machine's moods touch both alike."""
    print(f"History on beside off at {ports:,} ports", file=sys.stderr)

    def run(name: str, history: dict[str, int]) -> dict[str, float]:
        (folder / name).mkdir()
        return measure_daemon(folder / name, Load(ports, False, 0, False), warm_up_s, seconds, False, history=history)

    with ThreadPoolExecutor() as pool:
        on, off = pool.map(run, ("on", "off"), ({}, {"max_mb": 0}))
    return {
        "daemon_ports": ports,
        "cpu_on_over_off": off["port_samples_per_cpu_s"] / on["port_samples_per_cpu_s"],
        "rss_on_over_off": on["rss_mb"] / off["rss_mb"],
        "rss_off_mb": off["rss_mb"],
    }


def _store(folder: Path, ports: int) -> dict[str, float]:
    """One day is recorded and sealed. The month's other days are links to its files, and cost as much to read."""
    print(f"A day of history at {ports:,} ports", file=sys.stderr)
    fabric, since = SyntheticFabric(ports), float(_DAY * DAY_S)
    now = since
    nics = np.arange(min(_JOB_GPUS, fabric.hosts * HOST_PORTS))
    job = [fabric.devices[device][0] for device in np.unique(fabric.owner[np.r_[nics, fabric.peer[nics]]])]
    ends = [fabric.endpoint(port) for port in (ports - 1, fabric.peer[ports - 1])]

    def ask_about_the_job() -> None:
        totals = history.totals(since, since + DAY_S, job)
        assert len(totals) >= 2 * len(nics) and totals["watched_s"].min() > 0.95 * DAY_S
        history.events(since, since + DAY_S, job)
        history.watched_s(since, since + DAY_S, job)

    def ask_about_the_port() -> None:
        pasts = [port_history(history, end, now - _MONTH_DAYS * DAY_S, now) for end in ends]
        assert all(len(past["series"]["time"]) == _MONTH_DAYS * DAY_S // ROLL_UP_S for past in pasts)
        json.dumps(pasts)

    with closing(History(folder, lambda: now)) as history:
        for update in _healthy_day(fabric, since):
            now = update.now
            history.record(update)
            history.save()
        now = since + DAY_S + 3600
        history.save()
        figures = {"stored_ports": ports, "job_unsealed_day_cpu_s": _cpu_s(ask_about_the_job)}
        figures["unsealed_bytes_per_port"] = (folder / "journal.db").stat().st_size / ports
        day = history.files.due_for_sealing(now)
        assert day
        figures["sealing_cpu_s"] = _cpu_s(lambda: seal(folder, day.day, day.serial), times=1)
        history.files.due_for_sealing(now)
        figures |= {"bytes_per_port_day": day.size() / ports, "job_day_cpu_s": _cpu_s(ask_about_the_job)}
        figures["fabric_day_cpu_s"] = _cpu_s(lambda: history.totals(since, since + DAY_S), times=1)
        for back in range(1, _MONTH_DAYS):
            SealedDay.at(folder, day.day - back, day.serial).path.symlink_to(day.path)
        return figures | {"port_month_cpu_s": _cpu_s(ask_about_the_port)}


def _traffic(folder: Path, ports: int) -> dict[str, float]:
    """The hosts' minutes, which a sample for each roll-up cannot give. A few hosts stand for all. Rates vary by 5%."""
    fabric, random, now = SyntheticFabric(ports), np.random.default_rng(0), float(_DAY * DAY_S)
    hosts = min(fabric.hosts, _SAMPLED_HOSTS)
    declarations = [
        Declaration(each.device, each.ports, (), MINUTE_S) for each in map(fabric.declaration, range(hosts))
    ]
    summary = np.full((len(SIGNALS), hosts * HOST_PORTS), np.nan, np.float32)
    summary[SIGNAL["speed_gbps"]] = 400
    tally = Tally.of(np.full(hosts, float(MINUTE_S)), np.zeros((len(COUNTED), 0)))
    with closing(History(folder / "traffic", lambda: now)) as history:
        for now in np.arange(now + MINUTE_S + 1, now + DAY_S, MINUTE_S).tolist():  # noqa: B020
            summary[SIGNAL["tx_utilization"]] = random.normal(0.4, 0.02, hosts).repeat(HOST_PORTS)
            history.record(Update("", now, 0, declarations, np.full(hosts, now), summary, tally=tally))
        now += 3600
        history.save()
        day = history.files.due_for_sealing(now)
        assert day
        seal(day.path.parent, day.day, day.serial)
    size = sum(path.stat().st_size for path in day.path.glob("traffic-*"))
    return {"traffic_bytes_per_port_day": size / hosts * fabric.hosts / ports}


def _healthy_day(fabric: SyntheticFabric, since: float) -> Iterator[Update]:
    """One sample for each roll-up. Its levels are noisier than those of many samples, and so take more disk."""
    random, ports = np.random.default_rng(0), fabric.size
    declarations = [
        Declaration(each.device, each.ports, (), MAX_INTERVAL_S)
        for each in map(fabric.declaration, range(len(fabric.devices)))
    ]
    # The middle of each level, its spread between ports, and its noise. BER is in decades.
    levels = {
        "pre_fec_ber": (-9, 1, 0.1),
        "rx_power_dbm": (0.5, 1, 0.05),
        "tx_power_dbm": (2, 0.5, 0.05),
        "module_temp_c": (50, 5, 0.5),
        "tx_utilization": (0.4, 0.05, 0.05),
    }
    usual = {name: random.normal(middle, spread, ports) for name, (middle, spread, _) in levels.items()}
    summary = np.full((len(SIGNALS), ports), np.nan, np.float32)
    summary[SIGNAL["oper_up"]], summary[SIGNAL["error_rate"]] = 1, 0
    phases, before = random.uniform(1, 10, len(declarations)), None
    for start in np.arange(since, since + DAY_S, ROLL_UP_S):
        for name, (_, _, noise) in levels.items():
            values = usual[name] + random.normal(0, noise, ports)
            summary[SIGNAL[name]] = 10**values if name == "pre_fec_ber" else values
        times = start + phases + random.uniform(0, 0.01, len(phases))
        tally = Tally.of(times * 0 if before is None else times - before, np.zeros((len(COUNTED), 0)))
        yield Update("", float(times.max()), since, declarations, times, summary, tally=tally)
        before = times


def _cpu_s(work: Callable[[], object], times: int = 3) -> float:
    """The middle of a few tries, as the first pays for loading pandas."""
    spent = []
    for _ in range(times):
        began = time.process_time()
        work()
        spent.append(time.process_time() - began)
    return float(np.median(spent))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.history", description=__doc__)
    add = parser.add_argument
    add("--ports", type=int, default=32_768, help="of the two daemons; 0 leaves them out")
    add("--stored-ports", type=int, default=_STORED_PORTS, help="of the history that is queried; 0 leaves it out")
    add("--seconds", type=float, default=120, help="of steady load")
    add("--warm-up", type=float, default=70, help="seconds before that")
    arguments = parser.parse_args()
    figures = measure_history(arguments.ports, arguments.warm_up, arguments.seconds, arguments.stored_ports)
    print_history(figures)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
