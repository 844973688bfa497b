"""An alert's fault at its worst, which is what the alert says once the fault has gone."""

from typing import Any, NamedTuple

import numpy as np

from collector.engine.analysis.fault import Account, Fault
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import device_place
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert
from collector.model.catalogue import CATALOGUE, is_counter

_WORDING = ("summary", "action", "cause", "evidence")
_LOWER_IS_WORSE = ("_gbps", "_dbm", "_margin_db")


class Worst(NamedTuple):
    gravity: list[float]  # compared in order
    wording: dict[str, Any]

    @classmethod
    def of(cls, scene: Scene, alert: Alert, fault: Fault, account: Account, watched: tuple[str, ...]) -> "Worst":
        """The alert must have the account's wording. `watched` are the signals in which its fault shows."""
        counted = sum(
            value
            for name, value in alert.evidence.items()
            if name in CATALOGUE and is_counter(name) and isinstance(value, int | float)
        )
        places = {fault.place, *np.asarray(account.faulty, np.intp).tolist()}
        gravity = [account.confidence, fault.critical, len(places), counted, *_levels(scene, fault, places, watched)]
        return cls(list(map(float, gravity)), {name: getattr(alert, name) for name in _WORDING})


def _levels(scene: Scene, fault: Fault, places: set[int], watched: tuple[str, ...]) -> list[float]:
    rows = [place for place in places if place > NONE] or scene.fabric.nodes[device_place(fault.place)].declared_rows
    levels = []
    for signal in watched:
        values = scene.last(signal)[rows] * (-1 if signal.endswith(_LOWER_IS_WORSE) else 1)
        levels.append(float(np.fmax.reduce(values, initial=np.finfo(np.float32).min)))
    return levels
