"""One module's past: where it sat, and the evidence for sending it back."""

import math

from collector.answers.view import FabricView
from collector.engine.detectors.registry import fails_cable
from collector.model.alert import Alert, rfc3339
from collector.model.document import Document
from collector.model.figures import rounded
from collector.model.repairs import Installation, Repair
from collector.store.installations import read_installations
from collector.store.records import AlertQuery
from collector.topology.ends import ByEnd, same_end

EVIDENCE_S = 7 * 86_400  # of the end of an installation
_MOST_LISTED = 20
_LEVELS = {"ber": max, "rx_power_dbm": min, "tx_power_dbm": min, "module_temp_c": max}
_COUNTED = {"flap": "flaps", "errors": "errors"}


def module_history(view: FabricView, serial: str) -> Document | None:
    """None if no port is known to have had it. It blocks."""
    repairs, wanted, now = view.repairs.of(), serial.strip().casefold(), view.clock()
    installations = [each for each in read_installations(view.ledger.records) if each.serial.casefold() == wanted]
    installations = _from_repairs(repairs, wanted, installations) + installations
    if not installations:
        return None
    by_end, last = ByEnd(repairs, lambda repair: repair.ends), installations[-1]
    newest_first = installations[::-1][:_MOST_LISTED]
    return {
        "serial": last.serial,
        **{name: text or None for name, text in last.make._asdict().items()},
        "fitted": any(installation.until is None for installation in installations),
        "stays": [_with_evidence(view, each, by_end.at([each.end]), now) for each in newest_first],
    }


def replacement_of(installation: Installation, repairs: list[Repair]) -> Repair | None:
    """Among the repairs of its cable."""
    pulled_at = installation.until or math.inf
    return next((each for each in repairs if each.removed == installation.serial and each.at >= pulled_at), None)


def alerts_of(installation: Installation, alerts: list[Alert], repairs: list[Repair], now: float) -> list[Alert]:
    """Of the alerts and repairs of its cable. The alert that a module was fitted to cure is not its own, if it did."""
    fitting = next(
        (each for each in repairs if each.fitted == installation.serial and each.at == installation.since), None
    )
    cured = fitting is not None and fitting.status != "reopened"
    return [
        alert
        for alert in alerts
        if alert.detected_at <= (installation.until or now)
        and alert.during(installation.since, installation.until or now)
        and not (cured and alert.detected_at <= installation.since)
    ]


def _from_repairs(repairs: list[Repair], wanted: str, known: list[Installation]) -> list[Installation]:
    """An earlier release kept only that a module was taken out. When it was fitted is not known."""
    return [
        Installation(repair.device, repair.port, repair.removed, "", "", "", 0.0, repair.at)
        for repair in repairs
        if repair.removed and repair.removed.casefold() == wanted
        if not any(same_end(installation.end, repair.end) for installation in known)
    ]


def _with_evidence(view: FabricView, installation: Installation, repairs: list[Repair], now: float) -> Document:
    until, replacement = installation.until or now, replacement_of(installation, repairs)
    stored = view.ledger.alerts(AlertQuery(device=installation.device, since=installation.since, until=until))
    faults = ByEnd(filter(fails_cable, map(Alert.from_json, stored)), lambda alert: alert.faulty_ends).at(
        [installation.end]
    )
    own = {alert.id for alert in alerts_of(installation, faults, repairs, now)}
    return {
        "device": installation.device,
        "port": installation.port,
        "since": rfc3339(installation.since) if installation.since else None,
        "until": installation.until and rfc3339(installation.until),
        "replaced_by": replacement and replacement.fitted,
        "alerts": [alert for alert in stored if alert["id"] in own],
        "repairs": [
            each for each in reversed(repairs) if installation.since <= each.at <= until or each is replacement
        ],
        **_measured(view, installation, max(installation.since, until - EVIDENCE_S), until),
    }


def _measured(view: FabricView, installation: Installation, since: float, until: float) -> Document:
    """A roll-up that began before the module was fitted has the levels of the one before it."""
    frame = view.history.levels(since, until, [installation.device], [installation.port])
    rows = frame[frame["time"] >= installation.since].to_dict("records")
    levels: list[Document] = [
        {"time": rfc3339(row["time"])} | {name: rounded(row[name]) for name in _LEVELS} for row in rows
    ]
    worst = {
        name: worse((level[name] for level in levels if level[name] is not None), default=None)
        for name, worse in _LEVELS.items()
    }
    events = view.history.events(since, until, [installation.device], [installation.port])
    own = events[(events["time"] >= installation.since) & (events["time"] < until)]
    counts = {
        name: float(own[own["kind"] == kind]["count"].sum()) if len(frame) else None for kind, name in _COUNTED.items()
    }
    return {"levels": levels, "worst": worst, **counts}
