"""Put a link's known past in place of baselines that were learned from its degraded present."""

import math

from collector.engine.ports.baselines import set_baselines
from collector.engine.ports.devices import Reporter
from collector.engine.ports.latch import Latch
from collector.engine.ports.state import PortState
from collector.model.baselines import PortPast
from collector.model.modules import is_swap, serial_at

CHANGE_LATCH = Latch("link_degrading.change")


def take_up_past(state: PortState, reporter: Reporter, past: PortPast) -> None:
    ports = reporter.declaration.ports
    position = next((at for at, port in enumerate(ports) if port.name == past.port), None)
    if position is None or is_swap(past.module_serial, serial_at(ports, position)):
        return
    row = int(reporter.rows[position])
    if set_baselines(state, row, past) and past.degraded_since is not None:
        CHANGE_LATCH.hold(state, row, past.degraded_ber or math.nan, past.degraded_since, reporter.time)
