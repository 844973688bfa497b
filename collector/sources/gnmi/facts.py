"""A target's settings, from the leaves that its profile names for them."""

from collections.abc import Collection, Iterable
from contextlib import suppress

from collector.model.device_settings import checked_setting
from collector.model.errors import InputError
from collector.model.facts import DeviceFacts
from collector.sources.common.switch_qos import MAP_FIELDS, PORT_FIELDS, SwitchQos
from collector.sources.gnmi.paths import without_module
from collector.sources.gnmi.tree import PathNode


def facts_in(leaves: Iterable[PathNode], ports: Collection[str]) -> DeviceFacts | None:
    qos, settings = SwitchQos(), {}
    for leaf in leaves:
        name, bound = leaf.rule.name if leaf.rule else "", leaf.branch.matches[0].bound
        if name in PORT_FIELDS and "port" in bound:
            qos.state_of_port(bound["port"], name, without_module(leaf.value), bound.get("queue", ""))
        elif name in MAP_FIELDS and "map" in bound:
            qos.state_of_map(bound["map"], name, bound.get("key", ""), leaf.value)
    for (port, name), text in qos.settings().items():
        with suppress(InputError):
            if port in ports:
                settings[port, name] = checked_setting(name, text)
    return DeviceFacts(settings) if settings else None
