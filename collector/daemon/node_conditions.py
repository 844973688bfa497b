"""Show the answer of `check` as a condition of Kubernetes's nodes. The nodes themselves hold all that must last."""

from collector.api.views.nodes import NodeVerdict, judge_node
from collector.engine.alerts.drain import most_hosts
from collector.engine.fabric.scene import Scene
from collector.model.errors import InputError
from collector.model.wording import plural
from collector.service.fabric_side import FabricSide
from collector.service.runtime import Runtime
from collector.sources.jobs.kubernetes import Kubernetes, connected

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
                    await self._clear_where_verified(kubernetes, verified_since)
                    await self._set_where_advised(kubernetes)
            except InputError as error:
                self._problem = str(error)
        self._runtime.health.report("node_condition", self._problem)

    async def _clear_where_verified(self, kubernetes: Kubernetes, verified_since: dict[str, float]) -> None:
        for node in [node for node, faulty in self._faulty.items() if faulty]:
            if (await self._judge(node)).verified:
                now = self._runtime.clock()
                self._verified_since[node] = verified_since.get(node, now)
                if now - self._verified_since[node] >= VERIFIED_FOR_S:
                    await self._write(kubernetes, node, False, "Its links are verified.")

    async def _set_where_advised(self, kubernetes: Kubernetes) -> None:
        """The advice counts only faults that last. A node that soaks is still out of service, and counts here."""
        advised, most = await self._side.look(self._advised)
        for at, node in enumerate(advised):
            if sum(self._faulty.values()) >= most:
                self._problem = f"it is set on {plural(most, 'node')}, the drain cap, so {len(advised) - at} must wait"
                return
            verdict = await self._judge(node)
            if verdict.status == "unhealthy":
                await self._write(kubernetes, node, True, verdict.reason)

    def _advised(self, scene: Scene) -> tuple[list[str], int]:
        """In the engine's thread: the nodes that should have the condition and do not, and the cap."""
        diagnoser = self._side.diagnoser
        hosts = {host for alert in diagnoser.alerts.firing if alert.drain for host in alert.drain.get("hosts", ())}
        unset = [node for node, faulty in self._faulty.items() if not faulty] if hosts else []
        nodes = [node for node in unset if diagnoser.name_of(node) in hosts]
        return nodes, most_hosts(scene, self._runtime.config.drain)

    async def _judge(self, node: str) -> NodeVerdict:
        return await judge_node(self._side, node, self._runtime.config.repairs.soak_s)

    async def _write(self, kubernetes: Kubernetes, node: str, faulty: bool, message: str) -> None:
        if not self._side.ledger.writable:  # the lease may have gone meanwhile
            return
        if refusal := await kubernetes.set_condition(node, faulty, message, self._runtime.clock()):
            self._problem = refusal
        else:
            self._faulty[node] = faulty
