"""One module's past: where it sat, and the evidence for sending it back."""

import math

from collector.engine.detectors.registry import fails_cable
from collector.model.alert import Alert, rfc3339
from collector.model.document import Document
from collector.model.figures import rounded
from collector.model.repairs import Installation, Repair
from collector.service.fabric_side import FabricSide
from collector.service.repairs.installations import read_installations
from collector.store.records import AlertQuery
from collector.topology.ends import ByEnd, same_end

EVIDENCE_S = 7 * 86_400  # of the end of a stay
_MOST_STAYS = 20
_LEVELS = {"ber": max, "rx_power_dbm": min, "tx_power_dbm": min, "module_temp_c": max}
_COUNTED = {"flap": "flaps", "errors": "errors"}


def module_history(side: FabricSide, serial: str, now: float) -> Document | None:
    """None if no port is known to have had it. It blocks."""
    repairs, wanted = side.repairs.of(), serial.strip().casefold()
    stays = [stay for stay in read_installations(side.ledger) if stay.serial.casefold() == wanted]
    stays = _from_repairs(repairs, wanted, stays) + stays
    if not stays:
        return None
    by_end, last = ByEnd(repairs, lambda repair: repair.ends), stays[-1]
    newest_first = stays[::-1][:_MOST_STAYS]
    return {
        "serial": last.serial,
        **{name: text or None for name, text in last.make._asdict().items()},
        "fitted": any(stay.until is None for stay in stays),
        "stays": [_with_evidence(side, stay, by_end.at([stay.end]), now) for stay in newest_first],
    }


def replacement_of(stay: Installation, repairs: list[Repair]) -> Repair | None:
    """Among the repairs of its cable."""
    later = (repair for repair in repairs if repair.removed == stay.serial and repair.at >= (stay.until or math.inf))
    return next(later, None)


def alerts_of(stay: Installation, alerts: list[Alert], repairs: list[Repair], now: float) -> list[Alert]:
    """Of the alerts and repairs of its cable. The alert that a module was fitted to cure is not its own, if it did."""
    fitting = next((each for each in repairs if each.fitted == stay.serial and each.at == stay.since), None)
    cured = fitting is not None and fitting.status != "reopened"
    return [
        alert
        for alert in alerts
        if alert.detected_at <= (stay.until or now)
        and alert.during(stay.since, stay.until or now)
        and not (cured and alert.detected_at <= stay.since)
    ]


def _from_repairs(repairs: list[Repair], wanted: str, known: list[Installation]) -> list[Installation]:
    """An earlier release kept only that a module was taken out. Such a stay has no known beginning."""
    return [
        Installation(repair.device, repair.port, repair.removed, "", "", "", 0.0, repair.at)
        for repair in repairs
        if repair.removed and repair.removed.casefold() == wanted
        if not any(same_end(stay.end, repair.end) for stay in known)
    ]


def _with_evidence(side: FabricSide, stay: Installation, repairs: list[Repair], now: float) -> Document:
    until, replacement = stay.until or now, replacement_of(stay, repairs)
    stored = side.ledger.alerts(AlertQuery(device=stay.device, since=stay.since, until=until))
    faults = ByEnd(filter(fails_cable, map(Alert.from_json, stored)), lambda alert: alert.faulty_ends).at([stay.end])
    own = {alert.id for alert in alerts_of(stay, faults, repairs, now)}
    return {
        "device": stay.device,
        "port": stay.port,
        "since": rfc3339(stay.since) if stay.since else None,
        "until": stay.until and rfc3339(stay.until),
        "replaced_by": replacement and replacement.fitted,
        "alerts": [alert for alert in stored if alert["id"] in own],
        "repairs": [each for each in reversed(repairs) if stay.since <= each.at <= until or each is replacement],
        **_measured(side, stay, max(stay.since, until - EVIDENCE_S), until),
    }


def _measured(side: FabricSide, stay: Installation, since: float, until: float) -> Document:
    """A roll-up that began before the module was fitted has the levels of the one before it."""
    frame = side.history.levels(since, until, [stay.device], [stay.port])
    rows = frame[frame["time"] >= stay.since].to_dict("records")
    levels: list[Document] = [
        {"time": rfc3339(row["time"])} | {name: rounded(row[name]) for name in _LEVELS} for row in rows
    ]
    worst = {
        name: worse((level[name] for level in levels if level[name] is not None), default=None)
        for name, worse in _LEVELS.items()
    }
    events = side.history.events(since, until, [stay.device], [stay.port])
    own = events[(events["time"] >= stay.since) & (events["time"] < until)]
    counts = {
        name: float(own[own["kind"] == kind]["count"].sum()) if len(frame) else None for kind, name in _COUNTED.items()
    }
    return {"levels": levels, "worst": worst, **counts}
