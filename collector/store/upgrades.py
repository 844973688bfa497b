"""Documents of earlier formats, brought up to date. This describes the past, so it never changes."""

from collector.model.document import Document

# In format 1, all of `affected` had the fault themselves in these kinds.
_GROUPING_KINDS = ("link_down", "miswired", "device_down", "device_silent", "overheating", "counter_saturated")
_FIELDS_OF_FORMAT_2 = ("peer_rack", "peer_module_serial", "cost", "undo", "resolution")


def upgraded_alert(alert: Document) -> Document:
    """What format 1 did not record is null."""
    alert = _with_faulty_places(alert)
    faulty = [{"rack": None, "peer_rack": None} | place for place in alert["faulty"]]
    return dict.fromkeys(_FIELDS_OF_FORMAT_2) | alert | {"faulty": faulty}


def with_stretches(alert: Document) -> Document:
    """Up to format 3 an alert did not tell when its fault held, so it counts as having held throughout."""
    whole = {
        "since": alert["started_at"],
        "until": alert["resolved_at"],
        "severity": alert["severity"],
        "places": list(range(len(alert["faulty"]))),
        "affected": len(alert["affected"]),
    }
    return {"reopenings": []} | alert | {"stretches": alert.get("stretches") or [whole]}


def _with_faulty_places(alert: Document) -> Document:
    """Format 1 did not tell the places that have a fault from its victims, except by their order in `affected`."""
    if "faulty" in alert:
        return alert
    others = alert["affected"] if alert["kind"] in _GROUPING_KINDS else []
    if alert["kind"] == "device_down":
        others = [place for place in others if not place["port"]]
    elif alert["cause"] == "shared_component":
        others = alert["affected"][: alert["evidence"].get("links", 1) - 1]
    places = [{name: alert[name] for name in ("device", "port", "peer_device", "peer_port")}]
    places += [place | {"peer_device": None, "peer_port": None} for place in others]
    return alert | {"faulty": [place | {"ongoing": alert["state"] == "firing"} for place in places]}
