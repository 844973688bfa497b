"""What has happened to one cable before, so that repeat offenders show."""

from typing import Any

from collector.alerting.ledger import Ledger
from collector.engine.alerts.impact import faulty_places
from collector.model.alert import Alert, rfc3339
from collector.model.samples import Endpoint
from collector.store.records import AlertQuery, order

Document = dict[str, Any]
_MOST_ALERTS = 1000


def cable_places(alert: Alert) -> list[Endpoint]:
    """The ports that have the fault, with the far end of the alert's own."""
    far_end = [Endpoint(alert.peer_device, alert.peer_port)] if alert.peer_device and alert.peer_port else []
    return faulty_places(alert) + far_end


def link_history(ledger: Ledger, ends: set[Endpoint]) -> tuple[list[Document], list[Document]]:
    """Alerts and replaced modules at any of `ends`, newest first."""
    alerts = {
        alert["id"]: alert
        for device in {end.device for end in ends}
        for alert in ledger.alerts(AlertQuery(device=device))
        if ends.intersection(cable_places(Alert.from_json(alert)))
    }
    repairs = [event.data for event in ledger.store.records("repair") if event.data]
    repairs = [repair for repair in repairs if Endpoint(repair["device"], repair["port"]) in ends]
    return (
        sorted(alerts.values(), key=order, reverse=True)[:_MOST_ALERTS],
        [repair | {"at": rfc3339(repair["at"])} for repair in sorted(repairs, key=lambda repair: -repair["at"])],
    )
