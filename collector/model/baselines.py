"""What the diagnosis can tell a port stage that has lost a port's baselines."""

from typing import NamedTuple


class PortPast(NamedTuple):
    """A link at its best. None is "not known"."""

    device: str
    port: str
    module_serial: str
    ber: float
    module_temp_c: float | None = None
    load: float | None = None
    rx_power_dbm: float | None = None
    tx_power_dbm: float | None = None
    # Of a `link_degrading` alert that is firing because the BER rose from there.
    degraded_since: float | None = None
    degraded_ber: float | None = None


# A baseline that is this many times its former self has been learned from another state of the link.
RELEARNED_FACTOR = 3.0
