"""What has happened to one cable before, so that repeat offenders show."""

from collector.alerting.ledger import Ledger
from collector.engine.detectors.registry import implications
from collector.model.alert import Alert, rfc3339
from collector.model.document import Document
from collector.model.samples import Endpoint
from collector.service.repairs.records import read_repairs
from collector.store.records import AlertQuery, order
from collector.topology.names import port_key, same_device

_MOST_ALERTS = 1000


def _is_at(alert: Alert, ends: set[Endpoint]) -> bool:
    """A device that is down takes each of its links with it."""
    for device, port in alert.faulty_ends:
        for end in ends:
            on_port = port_key(port) == port_key(end.port) if port else implications(alert.kind).downs_links
            if on_port and same_device(device, end.device):
                return True
    return False


def link_history(ledger: Ledger, ends: set[Endpoint]) -> tuple[list[Document], list[Document]]:
    """Alerts and replaced modules at any of `ends`, newest first."""
    alerts = {
        alert["id"]: alert
        for device in {end.device for end in ends}
        for alert in ledger.alerts(AlertQuery(device=device))
        if _is_at(Alert.from_json(alert), ends)
    }
    swaps = [
        {**end._asdict(), "at": rfc3339(repair.at), "removed": repair.removed, "fitted": repair.fitted}
        for repair in reversed(read_repairs(ledger.records("repair")))
        for end in (repair.ends if repair.at_both_ends else [repair.end])
        if repair.fitted and end in ends
    ]
    return sorted(alerts.values(), key=order, reverse=True)[:_MOST_ALERTS], swaps
