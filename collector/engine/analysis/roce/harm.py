"""What a wrong setting of RoCE explains on its cable. Its alert hides those, so it must be as grave as they are."""

from collections.abc import Sequence

import numpy as np

from collector.engine.analysis.fault import NO_ROWS
from collector.engine.analysis.pause_graph import SPREADING
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Ints
from collector.model.device_settings import Effect, causes_that

OF_THE_LOSSLESS_CLASS = causes_that(Effect.BREAKS_LOSSLESS_CLASS)
_THROUGH_THE_CPU = causes_that(Effect.THROUGH_THE_CPU)
_DISCARDS_PER_S = 5.0  # more than control packets
_RESENDS_PER_S = 1.0


def cables_at(scene: Scene, places: Sequence[int]) -> Ints:
    """Both ends. A setting of a whole device holds for all its ports."""
    fabric = scene.fabric
    of_devices = (fabric.nodes[fabric.device_at(place)].declared_rows for place in places if place < NONE)
    return fabric.with_peers(np.concatenate([np.array([each for each in places if each > NONE], np.intp), *of_devices]))


def lossy_ends(scene: Scene, cause: str | None, places: Sequence[int]) -> Ints:
    """A host with a small MTU is sent small packets, while a switch with one drops the large."""
    if cause == "mtu":
        return cables_at(scene, [each for each in places if scene.fabric.role[scene.fabric.device_at(each)] != HOST])
    return cables_at(scene, places) if cause in OF_THE_LOSSLESS_CLASS else NO_ROWS


def slowed_ends(scene: Scene, cause: str | None, places: Sequence[int]) -> Ints:
    return cables_at(scene, places) if cause in _THROUGH_THE_CPU else NO_ROWS


def discarding(scene: Scene) -> Ints:
    found = np.array(list(scene.findings("lossless_drops")), np.intp)
    return np.union1d(found, scene.where("discard_rate", _DISCARDS_PER_S))


def is_discarding(scene: Scene, ends: Ints) -> bool:
    return bool(len(ends) and np.isin(ends, discarding(scene)).any())


def is_pausing(scene: Scene, ends: Ints) -> bool:
    return any((scene.read(signal, ends) >= SPREADING).any() for signal in ("pausing_bound", "paused_bound"))


def shows_harm(scene: Scene, cause: str, places: Sequence[int]) -> bool:
    """The counters bear the setting out, so there is no need to wait and see."""
    ends = lossy_ends(scene, cause, places)
    is_resending = (scene.read("retransmit_rate", ends) >= _RESENDS_PER_S).any()
    return bool(is_resending) or is_discarding(scene, ends) or is_pausing(scene, slowed_ends(scene, cause, places))


def ends_with_unlike_fec(scene: Scene, cause: str | None, places: Sequence[int]) -> Ints:
    if cause != "fec":
        return NO_ROWS
    ends, codes = cables_at(scene, places), scene.fabric.setting_column("fec_mode").codes
    ends = ends[scene.fabric.peer[ends] != NONE]
    own, far = codes[ends], codes[scene.fabric.peer[ends]]
    return np.asarray(ends[(own != far) & (own > 0) & (far > 0)])


def is_losing_traffic(scene: Scene, cause: str, places: Sequence[int]) -> bool:
    if cause in OF_THE_LOSSLESS_CLASS:
        dropping = [row for row, finding in scene.findings("lossless_drops").items() if finding.critical]
        return bool(dropping) and bool(np.isin(dropping, cables_at(scene, places)).any())
    ends = ends_with_unlike_fec(scene, cause, places)
    return bool(((scene.last("oper_up")[ends] == 0) & (scene.last("was_up")[ends] == 1)).any())
