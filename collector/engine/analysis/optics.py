"""Why a link has errors, from the light at both of its ends."""

from typing import NamedTuple

from collector.engine.analysis.modules import module_in, serial_of
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.engine.limits import FADING_DB, SENSOR_ERROR_DB

_WORSE_THAN_BEFORE = 8.0


class Verdict(NamedTuple):
    cause: str
    confidence: int
    finding: str
    action: str
    part: str  # the one to touch first
    module: int = NONE  # the port that holds it, if it is a module

    @property
    def light_is_normal(self) -> bool:
        """Or not known."""
        return self.confidence <= 1


def optical_evidence(scene: Scene, row: int) -> dict[str, float]:
    ends = (("", row), ("peer_", scene.peer(row)))
    signals = ("rx_power_dbm", "rx_drop_db", "tx_power_dbm", "tx_drop_db")
    return {prefix + signal: round(scene.value(signal, end), 2) for prefix, end in ends for signal in signals}


def faded_transmitter(scene: Scene, row: int) -> Verdict:
    finding = f"The transmitter at {scene.name(row)} has faded to {scene.value('tx_power_dbm', row):.1f} dBm."
    part = module_in(scene.fabric, row)
    return Verdict("failing_transmitter", 4, finding, f"Replace {part}.", part, row)


def optical_cause(scene: Scene, row: int, low_db: float) -> Verdict:
    """For errors that `row` receives."""
    verdict = _by_light(scene, row, low_db)
    serial = None if verdict.light_is_normal else serial_of(scene.fabric, row)
    if serial and serial == serial_of(scene.fabric, scene.peer(row)):
        part = f"the cable between {scene.name(row)} and {scene.name(scene.peer(row))} (serial {serial})"
        return verdict._replace(action=f"Replace {part}: its modules are fixed to it.", part=part)
    return verdict


def _by_light(scene: Scene, row: int, low_db: float) -> Verdict:
    peer = scene.peer(row)
    here, there = scene.name(row), scene.name(peer)
    cable, connectors = f"the cable between {here} and {there}", f"the connector at {here}"

    def known(signal: str, end: int) -> bool:
        return scene.value(signal, end) > -100

    def low(way: str, end: int) -> bool:
        return scene.value(f"{way}_drop_db", end) >= low_db or scene.value(f"{way}_margin_db", end) < 0

    rx_drop, tx_drop = scene.value("rx_drop_db", row), scene.value("tx_drop_db", peer)
    # A transmitter that is fading, and accounts for most of what the receiver lost, is on its way to "low".
    if low("tx", peer) or (tx_drop >= FADING_DB and not rx_drop > tx_drop / 0.6):
        return faded_transmitter(scene, peer)
    if not known("rx_power_dbm", row):
        action = f"Reseat the cable at {here} and at {there}. If the errors go on, replace it."
        return Verdict("unknown", 0, "The port reports no optical power to tell the cause by.", action, cable)

    dim = low("rx", row) or _born_dim(scene, row, low_db)
    received = f"{here} receives only {scene.value('rx_power_dbm', row):.1f} dBm"
    if (
        dim
        and (low("rx", peer) or scene.value("rx_drop_db", peer) >= max(rx_drop * 0.6, low_db / 2))
        and not low("tx", row)
    ):
        finding = "Light is low in both directions, while both transmitters are normal."
        part = f"the fibre between {here} and {there}"
        return Verdict("damaged_fiber", 4, finding, f"Look for a bend or crush, and replace {part}.", part)
    if dim and peer != NONE and (known("tx_power_dbm", peer) or known("rx_power_dbm", peer)):
        action = f"Inspect and clean the fibre's connectors: first at {here}, then at {there}."
        return Verdict("dirty_connector", 3, f"{received}, while the other direction is normal.", action, connectors)
    if dim:
        action = (
            f"Clean the connectors at {here} and at {there}."
            " If light stays low, replace the far module, then the fibre."
        )
        return Verdict("unknown", 2, f"{received}; the far end's light is not known.", action, connectors)
    near, far = module_in(scene.fabric, row), module_in(scene.fabric, peer)
    action = f"Reseat {near}, then {far}. If the errors go on, replace them in that order."
    return Verdict("module_or_seating", 1, "Optical power is normal.", action, near, row)


def _born_dim(scene: Scene, row: int, low_db: float) -> bool:
    """A link with no better past shows no drop of light, but its two fibres should lose about the same."""
    peer, ber = scene.peer(row), scene.value("pre_fec_ber", row)
    if scene.value("rx_drop_db", row) < FADING_DB and ber >= _WORSE_THAN_BEFORE * scene.value("baseline_ber", row):
        return False  # it ran well in this same light
    loss = scene.value("tx_power_dbm", peer) - scene.value("rx_power_dbm", row)
    loss_back = scene.value("tx_power_dbm", row) - scene.value("rx_power_dbm", peer)
    return loss - loss_back >= low_db + SENSOR_ERROR_DB
