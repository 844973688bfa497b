"""What has happened to one cable before, so that repeat offenders show."""

from collector.answers.view import FabricView
from collector.engine.detectors.registry import implications
from collector.model.alert import Alert, rfc3339
from collector.model.document import Document
from collector.model.samples import Endpoint
from collector.store.records import AlertQuery, order
from collector.topology.ends import same_end
from collector.topology.names import same_device

_MOST_ALERTS = 1000


def _is_at(alert: Alert, ends: list[Endpoint]) -> bool:
    """A device that is down takes each of its links with it."""
    downs_devices = implications(alert.kind).downs_devices
    return any(
        same_end(at, end) if at.port else downs_devices and same_device(at.device, end.device)
        for at in alert.faulty_ends
        for end in ends
    )


def link_history(view: FabricView, ends: list[Endpoint]) -> tuple[list[Document], list[Document]]:
    """Alerts and replaced modules at any of `ends`, newest first."""
    alerts = {
        alert["id"]: alert
        for device in {end.device for end in ends}
        for alert in view.ledger.alerts(AlertQuery(device=device))
        if _is_at(Alert.from_json(alert), ends)
    }
    swaps = [
        {**end._asdict(), "at": rfc3339(repair.at), "removed": repair.removed, "fitted": repair.fitted}
        for repair in reversed(view.repairs.of())
        for end in (repair.ends if repair.at_both_ends else [repair.end])
        if repair.fitted and end in ends
    ]
    return sorted(alerts.values(), key=order, reverse=True)[:_MOST_ALERTS], swaps
