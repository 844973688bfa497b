"""The state of an RDMA port: in sysfs, and in the output of `ibstat` and `ibstatus`, which print the same words."""

import re

from collector.sources.common.readings import PortReading, blocks, real, records

_WIDTH = re.compile(r"\(([0-9]{1,2})X", re.IGNORECASE)
_ADAPTER_LINE, _PORT_LINE = r"(?:CA:?|Switch:?|Infiniband device)\s+['\"‘]", r"Port\s+[0-9]{1,3}\s*:"  # noqa: RUF001
_ADAPTER = re.compile(rf"\s*{_ADAPTER_LINE}([\w.-]{{1,64}}).(?:\s+port\s+([0-9]{{1,3}}))?", re.IGNORECASE)
_PORT = re.compile(r"\s*Port\s+([0-9]{1,3})", re.IGNORECASE)
_STATES = re.compile(r"(?:[0-9]: *)?(?:down|init|armed|active|polling|disable)", re.IGNORECASE)
_BESIDE_STATE = ("physical state", "phys state", "rate", "link layer", "link_layer", "base lid")


def set_state(reading: PortReading, state: str, physical: str, rate: str, link_layer: str) -> None:
    state, physical, link_layer = state.lower(), physical.lower(), link_layer.lower()
    is_active, is_infiniband = "act" in state, link_layer in ("infiniband", "ib")
    # The link has trained, so its cable is good. It waits for a subnet manager.
    is_waiting = ("init" in state or "armed" in state) and ("linkup" in physical or not physical)
    if state:
        reading.values["oper_up"] = int(is_active or is_waiting)
    if is_infiniband:
        reading.values["infiniband"] = 1
    if is_waiting or (is_active and is_infiniband):
        reading.values["subnet_active"] = int(is_active)
    # RoCE drivers say Disabled for any link that is down.
    if physical and (link_layer != "ethernet" or is_active):
        reading.values["admin_up"] = int("disabled" not in physical)
    # A port that is down shows a rate all the same.
    if "down" in state or not (gigabits := real(rate)):
        return
    reading.values["speed_gbps"] = gigabits
    lanes = int(width[1]) if (width := _WIDTH.search(rate)) else 0
    # On Ethernet the width may be made up to fit the speed, but never as one or two lanes of 100G.
    if lanes and (is_infiniband or (gigabits == 100 and lanes <= 2)):
        reading.values["lanes"] = lanes


def read_ibstat(text: str) -> list[PortReading]:
    readings = []
    for adapter in blocks(text, _ADAPTER_LINE):
        named, model = _ADAPTER.match(adapter), ""
        for block in blocks(adapter, _PORT_LINE):
            number = _PORT.match(block)
            port = number[1] if number else (named and named[2]) or ""
            for position, fields in enumerate(records(block, lambda label: label == "state")):
                model = fields.get("ca type", model)
                is_announced = bool(port) and bool(named) and not position
                if is_announced or _is_of_a_port(fields, under_heading=bool(named)):
                    reading = PortReading("" if position else port, named[1] if named else "", adapter_model=model)
                    _read_port(fields, reading)
                    readings.append(reading)
    return readings


def _is_of_a_port(fields: dict[str, str], under_heading: bool) -> bool:
    """mlxlink has a state and a physical state too, and a speed and a width beside them."""
    has_state = "state" in fields and (under_heading or any(label in fields for label in _BESIDE_STATE))
    return has_state and not fields.keys() & {"speed", "width"}


def _read_port(fields: dict[str, str], reading: PortReading) -> None:
    state = fields.get("state", "")
    if not _STATES.match(state):
        reading.unread.append(f"the port's state is {state[:40]!r}" if state else "the port's state is missing")
        return
    physical = fields.get("physical state") or fields.get("phys state", "")
    set_state(
        reading, state, physical, fields.get("rate", ""), fields.get("link layer") or fields.get("link_layer", "")
    )
