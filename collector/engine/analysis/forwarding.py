"""A cut-through switch sends a frame on before its CRC is known, so one cable's errors show on others too."""

from typing import Any

import numpy as np

from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.engine.ports.signals import POST_FEC_ERRORS, WATCHED_FOR_SATURATION
from collector.model.arrays import Bools
from collector.model.updates import Finding

# So few errors leave gaps in their trail.
_TRICKLE = 100
# Ports are sampled at different moments, so counts that should be equal are only alike.
_ALIKE = 3


def may_be_forwarded(scene: Scene, row: int, finding: Finding) -> bool:
    """Bad frames from a switch, with nothing to show that this cable spoiled them."""
    if finding.evidence["sign"] != "errors" or not _is_switch(scene, scene.peer(row)):
        return False
    return not any(finding.evidence.get(name) for name in POST_FEC_ERRORS if name != "crc_errors")


def trace_forwarding(scene: Scene, findings: dict[int, Finding]) -> dict[int, int]:
    """For each port whose errors were made elsewhere, the port that first received them, or NONE if not yet known."""
    errors = {
        row: max(each.evidence.get(name, 0) for name in POST_FEC_ERRORS)
        for row, each in findings.items()
        if each.critical
    }
    suspects = [row for row in errors if may_be_forwarded(scene, row, findings[row])]
    errors |= {row: np.inf for row in findings if row not in suspects and _crc_is_stuck(scene, row)}
    fed = {row for row in suspects if _is_fed(scene, row, errors)}
    sources = [row for row in errors if row not in fed and _is_switch(scene, row)]
    if not sources and (
        ring := [row for row in fed if _is_switch(scene, row) and _is_fed(scene, row, errors, by_rate=False)]
    ):
        sources = [max(ring, key=errors.__getitem__)]  # errors that go round have still begun where there are most
    traced = {}
    for row in suspects:
        sender = scene.fabric.owner[scene.peer(row)]
        able = [each for each in sources if each != row and errors[each] >= errors[row] / _ALIKE]
        source = max(able, key=lambda each: (scene.fabric.owner[each] == sender, errors[each]), default=NONE)
        vouched = 0 in (findings[row].evidence.get(name) for name in ("fec_uncorrectable_codewords", "symbol_errors"))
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


def _is_fed(scene: Scene, row: int, errors: dict[int, float], by_rate: bool = True) -> bool:
    """The switch at the far end has received about as many bad frames as it sent here, over however many ports."""
    peer = scene.peer(row)
    others = scene.fabric.node_of(peer).declared_rows
    others = others[others != peer]
    if sum(errors.get(each, 0) for each in others.tolist()) >= max(errors[row] / _ALIKE, 1):
        return True
    return by_rate and bool(np.nansum(scene.last("error_rate")[others]) > scene.value("error_rate", row) / _ALIKE)
