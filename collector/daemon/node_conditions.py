"""Show the answer of `check` as a condition of Kubernetes's nodes."""

from functools import partial

from collector.answers.nodes import NodeVerdict
from collector.engine.alerts.drain_cap import RESUMING_S
from collector.engine.diagnoser import Diagnoser
from collector.engine.fabric.scene import Scene
from collector.model.errors import InputError
from collector.service.fabric_side import FabricSide
from collector.service.node_checks import judge_node
from collector.service.runtime import Runtime
from collector.sources.jobs.kubernetes import ConditionReason, Kubernetes, connected

# A collector that starts with an empty store sees links that are up before it has had time to find their faults.
VERIFIED_FOR_S = 120


class NodeConditions:
    def __init__(self, runtime: Runtime, fabric_side: FabricSide) -> None:
        self._runtime, self._side = runtime, fabric_side
        self._verified_since: dict[str, float] = {}
        self._faulty: dict[str, bool] = {}  # by node, as the server has it
        self._problem: str | None = None

    async def update(self) -> None:
        self._problem = None
        verified_since, self._verified_since = self._verified_since, {}
        if self._side.ledger.writable:
            try:
                async with connected(self._runtime.config.kubernetes) as kubernetes:
                    self._faulty = await kubernetes.faulty_by_node()
                    await self._side.look(self._note_out)
                    await self._clear_where_advised(kubernetes, verified_since)
                    await self._set_where_advised(kubernetes)
            except InputError as error:
                self._problem = str(error)
        self._runtime.health.report("node_condition", self._problem)

    def _note_out(self, scene: Scene) -> None:
        """In the engine's thread. The server knows best which nodes are out, as after the loss of a store."""
        diagnoser = self._side.diagnoser
        for node in (node for node, faulty in self._faulty.items() if faulty):
            diagnoser.drain_cap.note_out(diagnoser.name_of(node), node, scene.now)

    async def _clear_where_advised(self, kubernetes: Kubernetes, verified_since: dict[str, float]) -> None:
        diagnoser = self._side.diagnoser
        for node in [node for node, faulty in self._faulty.items() if faulty]:
            verdict, now = await self._judge(node), self._runtime.clock()
            if verdict.is_displaced:
                await self._write(kubernetes, node, "PlaceNeeded", verdict.reason)
            elif verdict.verified:
                self._verified_since[node] = verified_since.get(node, now)
                if now - self._verified_since[node] >= VERIFIED_FOR_S:
                    await self._write(kubernetes, node, "LinksVerified", "Its links are verified.")
            if not self._faulty[node]:  # the server has confirmed it, so its place is free at once
                await self._side.look(partial(_note_resumed, diagnoser, node))

    async def _set_where_advised(self, kubernetes: Kubernetes) -> None:
        for node in await self._side.look(self._advised):
            verdict = await self._judge(node)
            if verdict.status == "unhealthy":
                await self._write(kubernetes, node, "DrainAdvised", verdict.reason)

    def _advised(self, scene: Scene) -> list[str]:
        """In the engine's thread: the nodes that have a place, and not yet the condition."""
        diagnoser = self._side.diagnoser
        placed = diagnoser.drain_cap.placed
        unset = [node for node, faulty in self._faulty.items() if not faulty] if placed else []
        return [node for node in unset if diagnoser.name_of(node) in placed]

    async def _judge(self, node: str) -> NodeVerdict:
        return await judge_node(self._side, node, self._runtime.config.repairs.soak_s, resuming=False)

    async def _write(self, kubernetes: Kubernetes, node: str, reason: ConditionReason, message: str) -> None:
        if not self._side.ledger.writable:  # the lease may have gone meanwhile
            return
        if refusal := await kubernetes.set_condition(node, reason, message, self._runtime.clock()):
            self._problem = refusal
        else:
            self._faulty[node] = reason == "DrainAdvised"


def _note_resumed(diagnoser: Diagnoser, node: str, scene: Scene) -> None:
    diagnoser.drain_cap.note_resumed(diagnoser.name_of(node), scene.now - RESUMING_S)
