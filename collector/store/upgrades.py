"""Documents of earlier formats, brought up to date. Nothing else need know what they lacked."""

from collector.model.document import Document

# In format 1, all of `affected` had the fault themselves in these kinds.
_GROUPING_KINDS = ("link_down", "miswired", "device_down", "device_silent", "overheating", "counter_saturated")
_NOT_RECORDED = dict.fromkeys(("peer_rack", "peer_module_serial", "cost", "undo", "resolution")) | {"clearing": False}


def upgraded_alert(alert: Document) -> Document:
    """From any format, the present one included. What was not recorded is null or empty."""
    alert = _NOT_RECORDED | {"reopenings": []} | _with_faulty_places(alert)
    return alert | {
        "faulty": [{"rack": None, "peer_rack": None} | place for place in alert["faulty"]],
        "acknowledgements": alert.get("acknowledgements") or _latest_acknowledgement(alert),
        "stretches": alert.get("stretches") or [_whole_stretch(alert)],
    }


def _latest_acknowledgement(alert: Document) -> list[Document]:
    """Up to format 2 an alert kept no other."""
    at, by, note = map(alert.get, ("acknowledged_at", "acknowledged_by", "acknowledgement_note"))
    return [{"at": at, "by": by or "", "note": note or ""}] if at else []


def _whole_stretch(alert: Document) -> Document:
    """Up to format 3 an alert did not tell when its fault held, so it counts as having held throughout."""
    return {
        "since": alert["started_at"],
        "until": alert["resolved_at"],
        "severity": alert["severity"],
        "places": list(range(len(alert["faulty"]))),
        "affected": len(alert["affected"]),
    }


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
