"""A host's kernel says that one of its adapters has failed."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from pydantic import Field

from collector.engine.analysis.fault import Account, Fault, grouped
from collector.engine.analysis.link_faults import ends
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import KERNEL_LOG
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import Hold, Tuning
from collector.model.alert import Alert
from collector.model.facts import DeviceFacts
from collector.model.lateness import overdue_after
from collector.model.log_events import ADAPTER_STARTED, FIRMWARE_FATAL, LogEvent

_WORKING = 0.001  # of a link's speed; the kernel's own chatter is far less


class _Meaning(NamedTuple):
    cause: str
    meaning: str  # follows the adapter's name
    action: str


ADAPTER_FAULTS = {
    FIRMWARE_FATAL: _Meaning(
        "firmware",
        "has a firmware fault",
        "Save the kernel log for the vendor, then reset the adapter or reboot the host."
        " If it returns, update the firmware, and then replace the adapter.",
    ),
}


class Settings(Tuning):
    hold_s: Hold = 60
    recent_s: float = Field(540, gt=0)


class _LoggedFault(NamedTuple):
    first: LogEvent  # since the adapter last started
    last: LogEvent
    recovered_at: float | None = None


class AdapterFault(Detector[Settings]):
    name, settings_type = "adapter_fault", Settings
    groups = True
    implies = Implications(fails_cable=True, drains_host=True, downs_links=True)
    needs = (KERNEL_LOG,)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._read: dict[int, DeviceFacts] = {}
        self._failures: dict[int, dict[str, _LoggedFault]] = {}  # by device and port, for the devices that have any

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        self._follow(scene.fabric.facts)
        for device, by_port in self._failures.items():
            name = scene.fabric.nodes[device].name
            located = ((scene.fabric.row(name, port), failure) for port, failure in by_port.items())
            failed = {row: failure for row, failure in located if row is not None and self._holds(scene, row, failure)}
            in_order = sorted(failed.items(), key=lambda pair: (pair[0] not in self.alerted, pair[1].first.time))
            # Every function of a card repeats its fault.
            for card in grouped(in_order, lambda pair: pair[1].first.address.rpartition(".")[0] or pair[0]):
                rows, failure = [row for row, _ in card], card[0][1]
                is_lost = failure.recovered_at is None and not _is_working(scene, rows[0])
                account, extent = partial(_account, scene, rows, failure), partial(ends, scene, rows)
                yield Fault(rows[0], failure.first.time, scene.sampled_at(rows[0]), is_lost, account, rows, extent)

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        """That the line is no longer stated proves nothing: the kernel overwrites its log."""
        fabric, time = scene.fabric, scene.sampled_at(place)
        events = fabric.facts.get(int(fabric.owner[place]), DeviceFacts()).events or ()
        has_spoken = any(each.port == fabric.port_names[place] and each.time >= alert.started_at - 1 for each in events)
        has_restarted = time - scene.value("enabled_for_s", place) > alert.detected_at
        return time if has_spoken or has_restarted or _is_working(scene, place) else None

    def _follow(self, facts: dict[int, DeviceFacts]) -> None:
        if facts == self._read:  # by identity, so it is quick
            return
        changed = {index: each for index, each in facts.items() if each is not self._read.get(index)}
        failures = self._failures | {index: _failures(each) for index, each in changed.items()}
        self._read, self._failures = dict(facts), {at: each for at, each in failures.items() if each and at in facts}

    def _holds(self, scene: Scene, row: int, failure: _LoggedFault) -> bool:
        """An old line raises nothing. But a hung adapter says no more, so its alert needs a sign of life to end."""
        time = scene.sampled_at(row)
        is_recent = time - failure.last.time < self.tuned("recent_s", scene, row)
        if failure.recovered_at is not None:  # even one that was over by the next sample has ended jobs
            return bool(is_recent and time - failure.recovered_at <= 2 * overdue_after(scene.interval(row)))
        # By the average, since a job pauses between its bursts.
        return bool(is_recent or (row in self.alerted and not scene.average("tx_utilization", row) > _WORKING))


def _failures(facts: DeviceFacts) -> dict[str, _LoggedFault]:
    failures: dict[str, _LoggedFault] = {}
    for event in facts.events or ():
        known = failures.get(event.port)
        going_on = known if known and known.recovered_at is None else None
        if event.port and event.kind in ADAPTER_FAULTS:
            failures[event.port] = _LoggedFault(going_on.first if going_on else event, event)
        elif going_on and event.kind == ADAPTER_STARTED:
            failures[event.port] = going_on._replace(recovered_at=event.time)
    return failures


def _is_working(scene: Scene, row: int) -> bool:
    return scene.value("tx_utilization", row) > _WORKING


def _account(scene: Scene, rows: list[int], failure: _LoggedFault) -> Account:
    event, kind = failure.first, ADAPTER_FAULTS[failure.first.kind]
    state = " Its link is down." if scene.value("oper_up", rows[0]) == 0 else ""
    if failure.recovered_at is not None:
        state = " The adapter has started again."
    summary = f'The adapter of {scene.name(rows[0])} {kind.meaning}.{state} The kernel wrote: "{event.text}"'
    evidence = {"event": event.kind, "address": event.address or None, "line": event.text}
    return Account(summary, kind.action, evidence, kind.cause, affected=rows, faulty=rows)
