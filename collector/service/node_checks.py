"""`check` in a running daemon. The asker is taken to act on the answer, so the drain cap counts what it is told."""

import asyncio
from contextlib import suppress

from collector.alerting.ledger import NotSaved
from collector.answers.nodes import NodeVerdict, check_node, with_soak
from collector.engine.fabric.scene import Scene
from collector.service.fabric_side import FabricSide

_ON_STANDBY = NodeVerdict("unknown", "This diagnoser is on standby.")


async def judge_node(side: FabricSide, name: str, soak_s: float, resuming: bool | None = None) -> NodeVerdict:
    """An asker that is `resuming` puts the node back if advised so. One that does not say goes by `verified` alone."""
    diagnoser, drain_cap = side.diagnoser, side.diagnoser.drain_cap

    def answer(scene: Scene) -> tuple[NodeVerdict, str, bool]:
        verdict, device = check_node(scene, diagnoser.alerts.firing, drain_cap, name), diagnoser.name_of(name)
        was_out = device in drain_cap.out(scene.now)
        if verdict.advice == "drain":
            drain_cap.note_out(device, name, scene.now)
        return verdict, device, was_out

    verdict, device, was_out = await side.look(answer)
    if verdict.status == "healthy" and not verdict.is_displaced:
        verdict = await asyncio.to_thread(with_soak, verdict, side.view, device, soak_s)
    # After a first answer that lets it, a health check that holds the node out asks again in order to resume it.
    holds_it_out = resuming is not False or not (verdict.status == "healthy" or verdict.advice == "resume")
    if verdict.advice == "drain" and not was_out:
        with suppress(NotSaved):  # on a full disk the count holds in memory
            await side.save_changes()
    elif verdict.advice == "resume" and (verdict.verified if resuming is None else resuming):
        await side.look(lambda scene: drain_cap.note_resumed(device, scene.now))
    elif verdict.advice in ("stay_out", "resume") and holds_it_out:
        await side.look(lambda scene: drain_cap.note_claim(device, scene.now))
    return verdict if side.ledger.writable else _ON_STANDBY
