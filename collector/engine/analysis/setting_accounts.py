"""The words of a `misconfigured` alert."""

import shlex
from dataclasses import dataclass

from collector.engine.analysis.fault import Account, grouped
from collector.engine.analysis.fleet_wide import as_fleet_wide
from collector.engine.analysis.wrong_settings import Basis, WrongSetting
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST, Fabric
from collector.engine.fabric.scene import Scene
from collector.model.device_settings import SETTINGS
from collector.model.wording import plural, some_of
from collector.topology.names import natural_order

_MOST_SPELLED_OUT, _MOST_EXAMPLES = 6, 3


def account_of(scene: Scene, wrong: list[WrongSetting]) -> Account:
    """They have one cause, and the first is at the alert's place."""
    fabric, first = scene.fabric, wrong[0]
    places = list(dict.fromkeys(each.place for each in wrong))
    devices = list(dict.fromkeys(_device(fabric, place) for place in places))
    examples = [same[0] for same in grouped(wrong, lambda each: (each.setting, each.found))[:_MOST_EXAMPLES]]
    summary = " ".join(_finding(scene, each) for each in examples)
    if more := len(places) - len({each.place for each in examples}):
        summary += f" The same goes for {plural(more, 'other port' if first.place > NONE else 'other host')}."
    if len(devices) > 1:
        summary += f" The devices are {some_of(devices, _MOST_SPELLED_OUT)}."
    steps = _steps(scene, wrong[:_MOST_SPELLED_OUT])
    rest = "; and likewise for the others, which are among the affected" * (len(wrong) > _MOST_SPELLED_OUT)
    spec = SETTINGS[first.setting]
    action = f"To mend it, {'; '.join(steps)}{rest}.{_last_word(first)}"
    values = {"found": first.found, "expected": first.expected}
    typed = {key: int(text) if spec.type is int and text.isdecimal() else text for key, text in values.items()}
    evidence = {
        "setting": first.setting,
        **typed,
        "basis": first.basis.value,
        "devices": len(devices),
        **first.evidence,
    }
    account = Account(summary, action, evidence, spec.cause, affected=places, faulty=places)
    return as_fleet_wide(account, first.is_fleet_wide)


def _last_word(wrong: WrongSetting) -> str:
    if not SETTINGS[wrong.setting].is_version:
        return " Then correct the saved configuration."
    is_ahead = wrong.basis is Basis.LIKE_THINGS and natural_order(wrong.found) > natural_order(wrong.expected)
    return f" Or bring the others up to {wrong.found}." if is_ahead else ""


def _device(fabric: Fabric, place: int) -> str:
    return fabric.nodes[fabric.device_at(place)].name


def _finding(scene: Scene, wrong: WrongSetting) -> str:
    here = scene.name(wrong.place) if wrong.place > NONE else _device(scene.fabric, wrong.place)
    return f"{here} has {SETTINGS[wrong.setting].title} {wrong.found}, while {wrong.reason}."


def _steps(scene: Scene, wrong: list[WrongSetting]) -> list[str]:
    """Devices that need the same command share a step."""
    devices: dict[str, dict[str, None]] = {}
    for each in wrong:
        devices.setdefault(remedy_for(scene, each), {})[_device(scene.fabric, each.place)] = None
    return [f"on {', '.join(names)} {remedy}" for remedy, names in devices.items()]


def as_literal(words: str) -> str:
    """For a remedy, in which braces would otherwise be fields."""
    return words.replace("{", "{{").replace("}", "}}")


def remedy_for(scene: Scene, wrong: WrongSetting) -> str:
    fabric, spec, place, value = scene.fabric, SETTINGS[wrong.setting], wrong.place, wrong.expected
    if wrong.remedy:
        remedy = wrong.remedy
    elif fabric.role[fabric.device_at(place)] > HOST:
        remedy = spec.switch_remedy
    elif spec.infiniband_remedy and fabric.setting_text(place, "link_layer") == "infiniband":
        remedy = spec.infiniband_remedy
    else:
        remedy, value = spec.remedy, spec.as_argument(value)
    is_broadcom = place > NONE and fabric.port_names[place].startswith("bnxt")
    if not remedy or (is_broadcom and any(tool in remedy for tool in ("mstflint", "mstconfig", "mlnx_qos"))):
        words = f"set the {spec.title}{f' of {fabric.port_names[place]}' if place > NONE else ''} to {wrong.expected}"
    else:
        is_prose = "`" in remedy or remedy is spec.infiniband_remedy
        words = (remedy if is_prose else f"run `{remedy}`").format_map(_Fields(fabric, place, value))
    return words


@dataclass(slots=True)
class _Fields:
    """People paste a remedy into a shell, and its words came from a device."""

    fabric: Fabric
    place: int
    value: str

    def __getitem__(self, name: str) -> str:
        port = self.fabric.port_names[self.place] if self.place > NONE else ""
        adapter = port.partition("/")[0]
        own = {"value": self.value, "port": port, "adapter": adapter}
        if text := own[name] if name in own else self.fabric.setting_text(self.place, name):
            return shlex.quote(text)
        if name == "netdev" and port:
            is_rdma_name = any(self.fabric.setting_text(self.place, each) for each in ("active_mtu", "board", "model"))
            return f"$(ls /sys/class/infiniband/{shlex.quote(adapter)}/device/net)" if is_rdma_name else self["port"]
        return name.upper()
