"""The fabric side's repairs: take technicians' records and changes of serial, and see each soak to its end."""

import asyncio
import logging
import math
import uuid
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from collector.alerting.ledger import NotSaved
from collector.answers.view import FabricView
from collector.engine.detectors.registry import fails_cable
from collector.model.alert import Alert
from collector.model.errors import InputError
from collector.model.repair_terms import Action
from collector.model.repairs import Repair
from collector.model.samples import Declaration, Endpoint
from collector.service.repairs.cables import CableState, cable_at
from collector.service.repairs.merging import with_record, with_swap
from collector.service.repairs.review import Observed, Reviewer
from collector.service.repairs.soak import SETTLING, SoakResult
from collector.service.runtime import Runtime
from collector.store.events import Event
from collector.store.installations import Fitted, ModuleSighting, Swap
from collector.store.repairs import repair_id, rewritten
from collector.topology.ends import ByEnd

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 1.0
_REVIEW_EVERY_S = 15.0
# A cluster's journal takes one record at a time, and alerts wait behind those of a fabric's first start.
_DEVICES_PER_COMMIT = 200


class Repairs:
    """`hand_over`, `expect` and `watch` belong to the engine's thread, and the coroutines to the event loop."""

    def __init__(self, runtime: Runtime, view: FabricView) -> None:
        self._runtime, self._ledger, self._diagnoser, self.of = runtime, view.ledger, view.diagnoser, view.repairs.of
        self._reviewer = Reviewer(runtime.config.repairs, view.ledger, view.history)
        self._sightings: deque[ModuleSighting] = deque()
        self._signs: dict[str, tuple[Alert, float]] = {}  # since the last review, so that no short fault is missed
        self._is_soaking = False
        self._lock = asyncio.Lock()  # each change reads the repairs, and then writes some

    def progress(self, repair: Repair) -> SoakResult:
        """How far a repair that is soaking had come at the last review."""
        known = self._reviewer.progress.get(repair.id)
        is_settling = self._runtime.clock() <= (repair.soak_from or 0)
        if known and known.status == "soaking" and not (is_settling and known.clean_s):
            return known
        return SoakResult("soaking", SETTLING if is_settling else "It has not been reviewed yet.")

    def start(self) -> None:
        self._runtime.background(self._keep_up(), "repairs")

    def hand_over(self, repairs: list[Repair]) -> None:
        """On a start, or on taking over: modules may have been changed while no one kept the records."""
        self._tell_engine(repairs)
        fabric = self._diagnoser.stage.fabric
        fabric.redeclared |= {node.name: node for node in fabric.nodes.values() if node.declaration}

    def expect(self, declaration: Declaration, last_sample_at: float) -> None:
        """A store of an earlier release has its modules only in the checkpoints."""
        self._sightings.append(ModuleSighting(self._diagnoser.name_of(declaration.device), declaration, last_sample_at))

    def watch(self, now: float) -> None:
        """After each round."""
        fabric = self._diagnoser.stage.fabric
        for name, node in list(fabric.redeclared.items()):
            time = float(fabric.time[node.index]) if node.declaration else now
            if math.isfinite(time):  # or else it is only expected
                self._sightings.append(ModuleSighting(name, fabric.redeclared.pop(name).declaration, time))
        if self._is_soaking:
            self._signs |= {sign[0].id: sign for sign in self._diagnoser.alerts.last_signs() if fails_cable(sign[0])}

    async def record(
        self, end: Endpoint, action: Action, *, by: str = "", ticket: str = "", note: str = "", request_id: str = ""
    ) -> Repair | None:
        """None if the fabric has no such port."""
        self._ledger.refuse_on_standby()
        await self.note_modules()
        async with self._lock:
            (cable,), now = await self._cables([end]), self._runtime.clock()
            if cable is None:
                return None
            told = {"by": by, "ticket": ticket, "note": note, "recorded_at": now, "request_id": request_id}
            record = self._new(uuid.uuid4().hex[:16], cable, action, now, **told)
            repair = with_record(record, _by_end(await asyncio.to_thread(self.of)).at(cable.ends))
            await self._commit([repair])  # a retry too, as its first try may not have been saved
            return repair

    async def withdraw(self, wanted_id: str) -> bool:
        """Remove a record that was made by mistake. False if there is no such repair."""
        async with self._lock:
            repair = next((each for each in await asyncio.to_thread(self.of) if each.id == wanted_id), None)
            if repair and repair.fitted:
                raise InputError("the port reported this change of serial, so the repair cannot be withdrawn")
            if repair:
                await self._commit([], [Event("repair", repair.id, None)])
            return repair is not None

    async def note_modules(self) -> None:
        """Store the next batch of the devices whose modules may have changed."""
        if not self._sightings:
            return
        async with self._lock:
            batch = [self._sightings[at] for at in range(min(len(self._sightings), _DEVICES_PER_COMMIT))]
            try:
                if self._ledger.writable:
                    events, swaps = await asyncio.to_thread(self._follow, batch)
                    with suppress(NotSaved):  # the ledger tries a full disk again, and a new leader looks afresh
                        await self._commit(await self._repairs_of(swaps), events)
            finally:
                for _ in batch:
                    self._sightings.popleft()

    async def review(self) -> None:
        async with self._lock:
            if not self._ledger.writable:
                return
            repairs = await asyncio.to_thread(self.of)
            if not (soaking := [repair for repair in repairs if repair.status == "soaking"]):
                return
            if observed := await self._runtime.worker.call(lambda: self._observe(soaking)):
                changed = await asyncio.to_thread(self._reviewer.review, repairs, observed)
                oldest = self._runtime.clock.ago(self._runtime.config.retention_s)
                # Such as that of a port that is gone. The ledger expires only what has ended.
                abandoned = [Event("repair", repair.id, None) for repair in soaking if repair.at < oldest]
                await self._commit(changed, abandoned)

    async def _keep_up(self) -> None:
        reviewed_at = -math.inf
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            try:
                while self._sightings:
                    await self.note_modules()
                if abs(self._runtime.clock() - reviewed_at) >= _REVIEW_EVERY_S:
                    reviewed_at = self._runtime.clock()
                    with suppress(NotSaved):
                        await self.review()
                    self._runtime.health.report("repairs", None)
            except Exception as error:
                log.exception("repairs were not brought up to date; alerts carry on")
                self._runtime.health.report("repairs", f"soaks are not being decided: {type(error).__name__}")

    def _follow(self, sightings: list[ModuleSighting]) -> tuple[list[Event], list[Swap]]:
        names = {sighting.device for sighting in sightings}
        devices = {name: Fitted(name, self._ledger.store.record("modules", name)) for name in names}
        news = [devices[sighting.device].follow(sighting) for sighting in sightings]
        return [event for events, _ in news for event in events], [swap for _, swaps in news for swap in swaps]

    async def _repairs_of(self, swaps: list[Swap]) -> list[Repair]:
        if not swaps:
            return []
        stored = _by_end(await asyncio.to_thread(self.of))
        changed: dict[str, Repair] = {}
        for swap, found in zip(swaps, await self._cables([swap.end for swap in swaps]), strict=True):
            cable = found or CableState(swap.end, None, [], 0.0, -math.inf, "")
            identity = repair_id(f"{swap.end.device}\n{swap.end.port}\n{swap.at:.3f}")
            seen = self._new(identity, cable, "replaced_module", swap.at, removed=swap.removed, fitted=swap.fitted)
            earlier = {repair.id: repair for repair in stored.at(cable.ends)}
            earlier |= {key: repair for key, repair in changed.items() if repair.end in cable.ends}
            repair = with_swap(seen, list(earlier.values()))
            changed[repair.id] = repair
        return list(changed.values())

    def _new(self, identity: str, cable: CableState, action: Action, at: float, **fields: Any) -> Repair:
        peer_device, peer_port = cable.peer or (None, None)
        soak_from = self._reviewer.settled_at(at, cable)
        return Repair(identity, *cable.end, action, at, peer_device, peer_port, soak_from=soak_from, **fields)

    async def _commit(self, repairs: list[Repair], others: Iterable[Event] = ()) -> None:
        """Repairs go first: a journal that takes only a part then shows the next leader the same swap, not none."""
        events = list(others)
        if repairs:
            events = rewritten(repairs, await asyncio.to_thread(self._ledger.records, "repair")) + events
        if not events:
            return
        try:
            await self._ledger.commit(events)
        finally:
            if self._ledger.writable and any(event.kind == "repair" for event in events):  # on a full disk too
                stored = await asyncio.to_thread(self.of)
                await self._runtime.worker.call(lambda: self._tell_engine(stored))

    async def _cables(self, ends: list[Endpoint]) -> list[CableState | None]:
        def read() -> list[CableState | None]:
            scene = self._diagnoser.stage.scene(self._runtime.clock())
            return [cable_at(scene, end) for end in ends]

        return await self._runtime.worker.call(read)

    def _tell_engine(self, repairs: list[Repair]) -> None:
        self._diagnoser.set_repairs(repairs)
        self._is_soaking = any(repair.status == "soaking" for repair in repairs)

    def _observe(self, soaking: list[Repair]) -> Observed | None:
        """None during a backlog, as its faults are not yet known."""
        stage, now = self._diagnoser.stage, self._runtime.clock()
        if stage.timeline.catching_up:
            return None
        self.watch(now)
        scene, signs, self._signs = stage.scene(now), list(self._signs.values()), {}
        return Observed(now, {repair.id: cable_at(scene, repair.end) for repair in soaking}, signs)


def _by_end(repairs: list[Repair]) -> ByEnd[Repair]:
    return ByEnd(repairs, lambda repair: repair.ends)
