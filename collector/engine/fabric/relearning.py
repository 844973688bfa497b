"""The ports whose BER baseline has started over, as after the loss of ports.db, a failover or a change of name."""

from collections.abc import Iterable

import numpy as np

from collector.engine.fabric.graph import Fabric
from collector.model.arrays import Floats, Ints
from collector.model.baselines import RELEARNED_FACTOR
from collector.model.updates import SIGNAL

_BER, _BASELINE = SIGNAL["pre_fec_ber"], SIGNAL["baseline_ber"]
_NEW_FOR_SAMPLES = 10


class Relearning:
    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        self._first_seen_at: dict[str, float] = {}
        self._ports: dict[str, set[str]] = {}

    def expect(self, devices: Iterable[str]) -> None:
        """Devices with a past from before this process started."""
        self._first_seen_at |= dict.fromkeys(devices, -np.inf)

    def forget(self, device: str) -> None:
        """To retire a device is to accept its links as they are."""
        self._first_seen_at.pop(device, None)
        self._ports.pop(device, None)

    def note(self, rows: Ints, summary: Floats, time: float) -> None:
        """Call it while the fabric still has the previous signals."""
        fabric, baseline = self._fabric, summary[_BASELINE]
        before = fabric.signals[_BASELINE].take(rows)
        if not np.count_nonzero(doubtful := ~(baseline <= RELEARNED_FACTOR * before) & (summary[_BER] >= 0)):
            return
        rows, baseline, before = rows[doubtful], baseline[doubtful], before[doubtful]
        was_learning = np.isnan(before) & (fabric.signals[_BER][rows] >= 0)
        # A shard learns from what an agent resends to it, so its first news may be a baseline that has jumped.
        has_jumped = baseline > before
        self.expect(fabric.nodes[device].name for device in np.unique(fabric.owner[rows[has_jumped]]).tolist())
        rows = rows[has_jumped | (np.isnan(baseline) & ~was_learning)]
        owners = fabric.owner[rows]
        for device in np.unique(owners).tolist():
            name = fabric.nodes[device].name
            if time - self._first_seen_at.setdefault(name, time) >= _NEW_FOR_SAMPLES * fabric.interval[device]:
                self._ports.setdefault(name, set()).update(fabric.port_names[row] for row in rows[owners == device])

    def take(self, most_ports: int) -> dict[str, set[str]]:
        """By device. One that is new to the fabric has no past to look for, and is left out."""
        taken: dict[str, set[str]] = {}
        while self._ports and most_ports > 0:
            device, taken[device] = self._ports.popitem()
            most_ports -= len(taken[device])
        return taken
