"""The change of a setting that came shortly before a fault, at its device or across its cable."""

from collector.engine.analysis.grounds import Grounds
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.engine.fabric.setting_changes import SettingChange
from collector.model.device_settings import SETTINGS
from collector.parsing.times import duration

_SOON_AFTER_S = 1800.0
_READ_EVERY_S = 60.0  # by an agent, so a change may be seen that long after its effect


class ChangeGrounds(Grounds):
    after_change: str | None = None


def change_before(scene: Scene, place: int, began_at: float) -> str | None:
    """In words that follow "It began". Of a switch's ports, only the one at the fault counts."""
    fabric, found = scene.fabric, list[tuple[SettingChange, str]]()
    for end in (place, scene.peer(place) if place > NONE else NONE) if fabric.setting_changes.by_device else ():
        if end == NONE:
            continue
        node, slack_s = fabric.nodes[fabric.device_at(end)], _READ_EVERY_S + 2 * scene.interval(end)
        for change in fabric.setting_changes.by_device.get(node.index, ()):
            is_here = end > NONE and fabric.port_names[end] in change.ports
            is_near = is_here or end < NONE or "" in change.ports or fabric.role[node.index] == HOST
            if is_near and -slack_s <= began_at - change.time <= _SOON_AFTER_S:
                port = fabric.port_names[end] if is_here else change.ports[0] if len(change.ports) == 1 else ""
                found.append((change, f"{node.name} {port}".strip()))
    if not found:
        return None
    change, where = min(found, key=lambda each: abs(began_at - each[0].time))
    delay_s = began_at - change.time
    when = f"{duration(delay_s)} after" if delay_s > _READ_EVERY_S else "about when"
    return f"{when} the {SETTINGS[change.name].title} of {where} changed from {change.before} to {change.after}"
