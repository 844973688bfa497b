"""Why a link has errors, from the light at both of its ends."""

from typing import NamedTuple

from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene

# A transmitter that has faded this much, and accounts for most of what the receiver lost, is on its way to "low".
_FADING_DB = 1.0


class Verdict(NamedTuple):
    cause: str
    confidence: int
    finding: str
    action: str


def optical_evidence(scene: Scene, row: int) -> dict[str, float]:
    ends = (("", row), ("peer_", scene.peer(row)))
    signals = ("rx_power_dbm", "rx_drop_db", "tx_power_dbm", "tx_drop_db")
    return {prefix + signal: round(scene.value(signal, end), 2) for prefix, end in ends for signal in signals}


def optical_cause(scene: Scene, row: int, low_db: float) -> Verdict:
    """For errors that `row` receives."""
    peer = scene.peer(row)
    here, there = scene.name(row), scene.name(peer)

    def known(signal: str, end: int) -> bool:
        return scene.value(signal, end) > -100

    def low(way: str, end: int) -> bool:
        return scene.value(f"{way}_drop_db", end) >= low_db or scene.value(f"{way}_margin_db", end) < 0

    rx_drop, tx_drop = scene.value("rx_drop_db", row), scene.value("tx_drop_db", peer)
    if low("tx", peer) or (tx_drop >= _FADING_DB and not rx_drop > tx_drop / 0.6):
        finding = f"The transmitter at {there} has faded to {scene.value('tx_power_dbm', peer):.1f} dBm."
        return Verdict("failing_transmitter", 4, finding, f"Replace the module in {there}.")
    if not known("rx_power_dbm", row):
        action = f"Reseat the cable at {here} and at {there}. If the errors go on, replace it."
        return Verdict("unknown", 0, "The port reports no optical power to tell the cause by.", action)

    # A link that was born dim has no better past, but its two fibres should lose about the same.
    loss = scene.value("tx_power_dbm", peer) - scene.value("rx_power_dbm", row)
    loss_back = scene.value("tx_power_dbm", row) - scene.value("rx_power_dbm", peer)
    dim = low("rx", row) or loss - loss_back >= low_db
    received = f"{here} receives only {scene.value('rx_power_dbm', row):.1f} dBm"
    if (
        dim
        and (low("rx", peer) or scene.value("rx_drop_db", peer) >= max(rx_drop * 0.6, low_db / 2))
        and not low("tx", row)
    ):
        finding = "Light is low in both directions, while both transmitters are normal."
        return Verdict(
            "damaged_fiber", 4, finding, f"Look for a bend or crush, and replace the fibre between {here} and {there}."
        )
    if dim and peer != NONE and (known("tx_power_dbm", peer) or known("rx_power_dbm", peer)):
        action = f"Inspect and clean the fibre's connectors: first at {here}, then at {there}."
        return Verdict("dirty_connector", 3, f"{received}, while the other direction is normal.", action)
    if dim:
        action = (
            f"Clean the connectors at {here} and at {there}."
            " If light stays low, replace the far module, then the fibre."
        )
        return Verdict("unknown", 2, f"{received}; the far end's light is not known.", action)
    action = f"Reseat the module in {here}, then the one in {there}. If the errors go on, replace them in that order."
    return Verdict("module_or_seating", 1, "Optical power is normal.", action)
