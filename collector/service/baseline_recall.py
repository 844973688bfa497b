"""A port stage that has lost a baseline would learn a degraded link as normal. Alerts and history know its past."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from collector.engine.analysis.grounds import LinkGrounds
from collector.engine.analysis.modules import serial_of
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert
from collector.model.baselines import RELEARNED_FACTOR, PortPast
from collector.model.modules import is_swap
from collector.model.samples import MAX_INTERVAL_S
from collector.service.fabric_side import FabricSide
from collector.service.runtime import Runtime
from collector.store.history.history import History

_EVERY_S = 5.0
_LOOK_BACK_S = 7 * 86_400.0  # as long as a baseline takes to follow a worsening link
_PORTS_AT_ONCE = 1024
_SHORTEST_LEVEL_S = 60.0
_LEAST_BER = 1e-15
_MOST_TRIES = 100
_CONDITIONS = ("module_temp_c", "load", "rx_power_dbm", "tx_power_dbm")
PASTS = TypeAdapter(list[PortPast])  # as JSON, for a shard
Tell = Callable[[str, list[PortPast]], Awaitable[bool]]  # to the port stage of that source; False if it was not told


class _Learner(NamedTuple):
    """A port whose baseline has started over."""

    source: str
    device: str
    port: str
    serial: str
    ber: float  # at present
    aliases: tuple[str, ...]
    siblings: frozenset[str]  # the device's ports that give a BER, and so are not this one under an old name
    alerted: PortPast | None


class BaselineRecall:
    def __init__(self, runtime: Runtime, side: FabricSide, tell: Tell) -> None:
        self._runtime, self._side, self._tell = runtime, side, tell
        self._untold: list[tuple[str, list[PortPast], int]] = []
        self._recalling = asyncio.Lock()

    async def start(self) -> None:
        """Call it before any update is taken."""
        side = self._side

        def expect() -> None:
            alerted = (side.diagnoser.name_of(alert.device) for alert in side.diagnoser.alerts.firing)
            side.stage.relearning.expect([*side.history.devices(), *alerted])

        await self._runtime.worker.call(expect)
        self._runtime.every(_EVERY_S, self.recall)

    async def recall(self) -> None:
        async with self._recalling:
            untold, self._untold = self._untold, []
            for source, pasts, tries in untold:
                await self._send(source, pasts, tries)
            while self._side.ledger.writable and (learners := await self._side.look(self._learners)):
                recorded = await asyncio.to_thread(_recorded_pasts, self._side.history, learners, self._side.clock())
                by_source: dict[str, list[PortPast]] = {}
                for learner, past in zip(learners, recorded, strict=True):
                    if (best := _best(learner.alerted, past)) and not learner.ber <= RELEARNED_FACTOR * best.ber:
                        by_source.setdefault(learner.source, []).append(best)
                for source, pasts in by_source.items():
                    await self._send(source, pasts, 0)

    async def _send(self, source: str, pasts: list[PortPast], tries: int) -> None:
        if not await self._tell(source, pasts) and tries < _MOST_TRIES:
            self._untold.append((source, pasts, tries + 1))

    def _learners(self, scene: Scene) -> list[_Learner]:
        """In the engine's thread."""
        taken, fabric, diagnoser = self._side.stage.relearning.take(_PORTS_AT_ONCE), scene.fabric, self._side.diagnoser
        alerts: dict[str, list[Alert]] = {}
        for alert in diagnoser.alerts.firing if taken else ():
            if alert.port:
                alerts.setdefault(diagnoser.name_of(alert.device), []).append(alert)
        learners = []
        for device, ports in taken.items():
            node, source = fabric.node(device), scene.timeline.source_of(device)
            if node is None or node.declaration is None or source is None:
                continue
            declared = list(zip(node.declaration.ports, node.declared_rows.tolist(), strict=True))
            live = frozenset(port.name for port, row in declared if scene.value("pre_fec_ber", row) >= 0)
            for port, row in declared:
                if fabric.port_names[row] in ports:
                    serial, ber = serial_of(fabric, row) or "", scene.value("pre_fec_ber", row)
                    learner = _Learner(source, device, port.name, serial, ber, port.aliases, live, None)
                    learners.append(
                        learner._replace(alerted=_alerted_past(scene, row, learner, alerts.get(device, [])))
                    )
        return learners


def _alerted_past(scene: Scene, row: int, learner: _Learner, alerts: list[Alert]) -> PortPast | None:
    """Under a new name, a port is known by an alias, its module or its far end."""
    peer = None if scene.peer(row) == NONE else tuple(scene.fabric.endpoint(scene.peer(row)))
    for alert in alerts:
        is_alike = alert.module_serial == learner.serial != "" or (alert.peer_device, alert.peer_port) == peer
        is_renamed = alert.port not in learner.siblings and (is_alike or alert.port in learner.aliases)
        is_same = is_renamed or scene.fabric.row(alert.device, alert.port or "") == row
        grounds = LinkGrounds(alert)
        if grounds.baseline_ber and is_same and not is_swap(alert.module_serial, learner.serial):
            past = PortPast(learner.device, learner.port, learner.serial, grounds.baseline_ber)
            if grounds.sign != "change":
                return past
            return past._replace(degraded_since=alert.started_at, degraded_ber=grounds.pre_fec_ber)
    return None


def _recorded_pasts(history: History, learners: list[_Learner], now: float) -> list[PortPast | None]:
    """The best level that each link held with its present module."""
    devices, since = list({each.device for each in learners}), now - _LOOK_BACK_S
    serials = {device: history.serials(device) for device in devices}
    names = [_names_of(each, serials[each.device]) for each in learners]
    if not (ports := {name for each in names for name in each}):
        return [None] * len(learners)
    levels, events = history.levels(since, now, devices, ports), history.events(since, now, devices, ports)
    swapped = events[events["kind"] == "module"].groupby(["device", "port"], observed=True)["until"].max()
    levels = levels.join(swapped.rename("swapped_at"), on=["device", "port"])
    seconds = levels["until"] - levels["time"]
    # A counter that stands still may only be waiting for its exporter.
    lasted = (seconds >= _SHORTEST_LEVEL_S) & ((levels["ber"] > 0) | (levels["ber"] == 0) & (seconds > MAX_INTERVAL_S))
    levels = levels[lasted & ~(levels["until"] <= levels["swapped_at"])]
    lowest = levels.sort_values("ber").drop_duplicates(["device", "port"])
    best = {(row.device, row.port): row for row in lowest.itertuples()}
    pasts: list[PortPast | None] = []
    for learner, known_as in zip(learners, names, strict=True):
        own, *former = (best.get((learner.device, name)) for name in known_as or [learner.port])
        # Of the ports that shared its module, it may have been the worst.
        worst_former = max(filter(None, former), key=lambda level: level.ber, default=None)
        level = min(filter(None, (own, worst_former)), key=lambda level: level.ber, default=None)
        pasts.append(level and _as_past(learner, level))
    return pasts


def _names_of(learner: _Learner, serials: dict[str, str]) -> list[str]:
    """Its own name first, and then any that history knows it by."""
    former = [
        name
        for name, serial in serials.items()
        if name != learner.port and name not in learner.siblings and not is_swap(serial, learner.serial)
        if name in learner.aliases or serial == learner.serial != ""
    ]
    return [learner.port, *former] if serials else []


def _as_past(learner: _Learner, level: Any) -> PortPast:
    conditions = (None if math.isnan(value := getattr(level, name)) else float(value) for name in _CONDITIONS)
    return PortPast(learner.device, learner.port, learner.serial, max(float(level.ber), _LEAST_BER), *conditions)


def _best(alerted: PortPast | None, recorded: PortPast | None) -> PortPast | None:
    if not (alerted and recorded):
        return alerted or recorded
    ber = min(alerted.ber, recorded.ber)
    return recorded._replace(ber=ber, degraded_since=alerted.degraded_since, degraded_ber=alerted.degraded_ber)
