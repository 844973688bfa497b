"""A cut-through switch sends a frame on before its CRC is known, so one cable's errors show on others too."""

from collections.abc import Callable
from typing import Any

import numpy as np

from collector.engine.analysis.grounds import LinkGrounds
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.engine.limits import MOST_STRAYS
from collector.engine.ports.losses import STILL_LOSING_S
from collector.engine.ports.signals import WATCHED_FOR_SATURATION
from collector.model.arrays import Bools
from collector.model.updates import Finding

# So few errors leave gaps in their trail.
_TRICKLE = 100
# Ports are sampled at different moments, so counts that should be equal are only alike.
_ALIKE = 3
# The most that one lost codeword spoils: 64-byte frames, with four codewords interleaved.
_FRAMES_PER_CODEWORD = 33


def may_be_forwarded(scene: Scene, row: int, finding: Finding) -> bool:
    """Bad frames from a switch, with nothing but a stray codeword to show that this cable spoiled them."""
    grounds = LinkGrounds(finding)
    if not (grounds.is_in_bursts and _is_switch(scene, scene.peer(row))):
        return False
    own = max((count for name, count in grounds.losses.items() if name != "crc_errors"), default=0)
    return own <= MOST_STRAYS and own * _FRAMES_PER_CODEWORD <= grounds.crc_errors


def last_loss(finding: Finding) -> float:
    return finding.seen_at - LinkGrounds(finding).quiet_for_s


def trace_forwarding(scene: Scene, findings: dict[int, Finding]) -> dict[int, int]:
    """For each port whose errors were made elsewhere, the port that first received them, or NONE if not yet known."""
    if not findings:
        return {}
    losses = {
        row: LinkGrounds(each).losses for row, each in findings.items() if each.critical or LinkGrounds(each).bursts
    }
    errors = {row: max(counts.values(), default=0) for row, counts in losses.items()}
    suspects = [row for row in errors if may_be_forwarded(scene, row, findings[row])]
    errors |= {row: np.inf for row in findings if row not in suspects and _crc_is_stuck(scene, row)}

    lost_at = {row: last_loss(findings[row]) for row in errors}

    def lately(row: int) -> Callable[[int], float]:
        """A port's errors, unless they had ended before the last ones of `row`, and so did not cause those."""
        since = lost_at[row] - STILL_LOSING_S - 2 * scene.interval(row)
        return lambda each: errors[each] if lost_at.get(each, -np.inf) >= since else 0

    def is_fed(row: int) -> bool:
        # Between a port's bursts, what its switch receives says nothing of them.
        return _is_fed(scene, row, lately(row), by_rate=findings[row].critical or scene.value("error_rate", row) > 0)

    fed = set(filter(is_fed, suspects))
    sources = [row for row in errors if row not in fed and _is_switch(scene, row)]
    if not sources and (
        ring := [row for row in fed if _is_switch(scene, row) and _is_fed(scene, row, lately(row), by_rate=False)]
    ):
        sources = [max(ring, key=errors.__getitem__)]  # errors that go round have still begun where there are most
    traced = {}
    for row in suspects:
        sender = scene.fabric.owner[scene.peer(row)]
        recent = lately(row)
        able = [each for each in sources if each != row and recent(each) >= errors[row] / _ALIKE]
        source = max(able, key=lambda each: (scene.fabric.owner[each] == sender, errors[each]), default=NONE)
        vouched = 0 in (losses[row].get(name) for name in ("fec_uncorrectable_codewords", "symbol_errors"))
        untraceable = (
            errors[row] < _TRICKLE or _crc_is_stuck(scene, scene.fabric.nodes[int(sender)].declared_rows).any()
        )
        if (vouched and untraceable and source != NONE and source not in suspects) or (
            row in fed and row not in sources
        ):
            traced[row] = source
    return traced


def _crc_is_stuck(scene: Scene, rows: Any) -> Bools:
    bits = np.nan_to_num(scene.last("saturated")[rows]).astype(int)
    return np.asarray(bits >> WATCHED_FOR_SATURATION.index("crc_errors") & 1 == 1)


def _is_switch(scene: Scene, row: int) -> bool:
    return row != NONE and bool(scene.fabric.role[scene.fabric.owner[row]] != HOST)


def _is_fed(scene: Scene, row: int, errors: Callable[[int], float], by_rate: bool) -> bool:
    """The switch at the far end has received about as many bad frames as it sent here, over however many ports."""
    peer = scene.peer(row)
    others = scene.fabric.node_of(peer).declared_rows
    others = others[others != peer]
    if sum(map(errors, others.tolist())) >= max(errors(row) / _ALIKE, 1):
        return True
    return by_rate and bool(np.nansum(scene.last("error_rate")[others]) > scene.value("error_rate", row) / _ALIKE)
