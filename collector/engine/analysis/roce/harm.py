"""What a wrong setting of RoCE explains on its cable. Its alert hides those, so it must be as grave as they are."""

from collections.abc import Sequence

import numpy as np

from collector.engine.analysis.fault import NO_ROWS
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Ints

OF_THE_LOSSLESS_CLASS = ("pfc", "trust", "traffic_class")


def cables_at(scene: Scene, places: Sequence[int]) -> Ints:
    """Both ends. A setting of a whole device holds for all its ports."""
    fabric = scene.fabric
    of_devices = (fabric.nodes[fabric.device_at(place)].declared_rows for place in places if place < NONE)
    return fabric.with_peers(np.concatenate([np.array([each for each in places if each > NONE], np.intp), *of_devices]))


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
