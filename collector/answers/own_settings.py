"""One device's settings, what it has not stated, their latest changes, and its log's events."""

from collector.answers.fleet_settings import ODD_FIRST, judged_settings, mend, setting_alerts
from collector.engine.analysis.unread_settings import lacking_by_setting
from collector.engine.diagnoser import Diagnoser
from collector.engine.fabric.graph import HOST, Node
from collector.engine.fabric.remembered import remembered
from collector.engine.fabric.scene import Scene
from collector.model.alert import rfc3339
from collector.model.device_settings import SETTINGS
from collector.model.document import Document
from collector.model.facts import DeviceFacts
from collector.model.gap_remedies import SWITCH_SETTINGS

_STATES = (*ODD_FIRST, "context")


def own_settings(scene: Scene, diagnoser: Diagnoser, node: Node, port: str | None = None) -> Document:
    """With `port`, only what concerns that port or the whole device."""
    fabric = scene.fabric
    events = fabric.facts.get(node.index, DeviceFacts()).events
    is_host = fabric.role[node.index] == HOST
    return {
        "reporting": bool(scene.reporting[node.index]),
        "settings": _stated(scene, diagnoser, node, port),
        "unread": [
            {"setting": name, "title": SETTINGS[name].title}
            | (SETTINGS[name].read_with if is_host else SWITCH_SETTINGS).to_json()
            for name, devices in remembered(scene, lacking_by_setting).items()
            if devices[node.index]
        ],
        "changes": [
            {"time": rfc3339(time), "title": SETTINGS[name].title, "before": before, "after": after}
            | {"ports": list(filter(None, ports))}
            for time, name, before, after, ports in reversed(fabric.setting_changes.by_device.get(node.index, ()))
            if port is None or port in ports or "" in ports
        ],
        "reads_log": events is not None if is_host or events else None,
        "events": [
            {"time": rfc3339(each.time), "kind": each.kind, "text": each.text, "port": each.port or None}
            for each in reversed(events or ())
            if port is None or each.port in (port, "")
        ],
    }


def _stated(scene: Scene, diagnoser: Diagnoser, node: Node, port: str | None) -> list[Document]:
    """Ports that have one value and fare alike share an entry."""
    fabric, judged, alert_ids = scene.fabric, judged_settings(scene, diagnoser), setting_alerts(diagnoser)
    rows = {row: name for row in node.declared_rows.tolist() if port in (None, name := fabric.port_names[row])}
    entries: dict[tuple[str, str, str], Document] = {}
    for name in (name for name in SETTINGS if name in fabric.settings):
        column = fabric.setting_column(name)
        for at in rows if column.is_of_ports else [node.index]:
            if not (value := column.text(at)):
                continue
            state = ODD_FIRST[judged[name].agreement[at]] if name in judged else "context"
            if (key := (name, value, state)) not in entries:
                entries[key] = {"setting": name, "title": SETTINGS[name].title, "value": value, "state": state}
                entries[key] |= mend(scene, judged[name].wrong[at], alert_ids) if state == "wrong" else {}
            entries[key].setdefault("ports", []).extend([rows[at]] if column.is_of_ports else [])
    return sorted(entries.values(), key=lambda entry: _STATES.index(entry["state"]))
