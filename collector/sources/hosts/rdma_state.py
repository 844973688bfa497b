"""An RDMA port's state and identity, from sysfs, `ibstat`, `ibstatus`, `ibv_devinfo`, `rdma` and `ibdev2netdev`."""

import re

from collector.sources.common.host_reading import HostReading
from collector.sources.common.readings import PortReading, blocks, labelled, real, records
from collector.topology.adapters import adapter_port
from collector.topology.names import assigned_guid

_WIDTH = re.compile(r"\(([0-9]{1,2})X", re.IGNORECASE)
_ADAPTER_LINE, _PORT_LINE = r"(?:CA:?|Switch:?|Infiniband device)\s+['\"‘]", r"Port\s+[0-9]{1,3}\s*:"  # noqa: RUF001
_ADAPTER = re.compile(rf"\s*{_ADAPTER_LINE}([\w.-]{{1,64}}).(?:\s+port\s+([0-9]{{1,3}}))?", re.IGNORECASE)
_PORT = re.compile(r"\s*Port\s+([0-9]{1,3})", re.IGNORECASE)
_STATES = re.compile(r"(?:[0-9]: *)?(?:down|init|armed|active|polling|disable)", re.IGNORECASE)
_BESIDE_STATE = ("physical state", "phys state", "rate", "link layer", "link_layer", "base lid")
_IBSTAT_SETTINGS = {
    "ca type": "model",
    "firmware version": "firmware",
    "link layer": "link_layer",
    "link_layer": "link_layer",
}
_DEVINFO_SETTINGS = {"board_id": "board", "fw_ver": "firmware", "link_layer": "link_layer"}
_NVIDIA = ("0x02c9", "0x15b3")
_LINK = re.compile(r"(?m)^[ \t]*+(?:link|[0-9]++/[0-9]++:) ([\w.-]{1,64}+)/([0-9]{1,3}+):? ([^\n]*+)")
# With -v, the address, model, board and firmware come first, and the port's state after its number.
_NETDEV = re.compile(
    r"(?m)^[ \t]*+(?:(?P<address>[0-9a-f:]{5,11}+\.[0-7]) )?(?P<device>[\w.-]{1,64}+) (?P<about>[^\n]{0,400}?)"
    r"port (?P<port>[0-9]{1,3}) (?:\((?P<state>[A-Z_]++) *\) )?==> (?P<netdev>[\w.@:-]{1,64}+) \((?P<up>\w++)\)"
)
_Readings = list[PortReading | HostReading]


def set_state(reading: PortReading, state: str, physical: str, rate: str, link_layer: str) -> None:
    state, physical, link_layer = state.lower(), physical.lower(), link_layer.lower()
    is_active, is_infiniband = "act" in state, link_layer in ("infiniband", "ib")
    # The link has trained, so its cable is good. It waits for a subnet manager.
    is_waiting = ("init" in state or "armed" in state) and ("linkup" in physical or not physical)
    # A virtual function that the manager has not set up is Down, on its parent's good link.
    is_waiting |= is_infiniband and "down" in state and "linkup" in physical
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


def manager_lid(reading: PortReading, text: str) -> str:
    """In decimal. Empty for a port that is down, which keeps its last manager's, and for Ethernet, which has none."""
    is_told = reading.values.get("infiniband") and reading.values.get("oper_up") != 0
    found = re.fullmatch("(?i)(0x[0-9a-f]{1,4})|([0-9]{1,5})", text) if is_told else None
    return str(int(found[1], 16) if found[1] else int(found[2])) if found else ""


def read_ibstat(text: str) -> _Readings:
    readings, facts = _Readings(), HostReading()
    for adapter in blocks(text, _ADAPTER_LINE):
        named, of_adapter = _ADAPTER.match(adapter), dict[str, str]()
        for block in blocks(adapter, _PORT_LINE):
            number = _PORT.match(block)
            port = number[1] if number else (named and named[2]) or ""
            for position, fields in enumerate(records(block, lambda label: label == "state")):
                of_adapter = of_adapter or ({} if number else fields)
                is_announced = bool(port) and bool(named) and not position
                if is_announced or _is_of_a_port(fields, under_heading=bool(named)):
                    reading = PortReading("" if position else port, named[1] if named else "")
                    stated = {
                        ours: each[theirs]
                        for each in (of_adapter, fields)
                        for theirs, ours in _IBSTAT_SETTINGS.items()
                        if theirs in each
                    }
                    _read_port(fields, reading)
                    stated["sm_lid"] = manager_lid(reading, fields.get("sm lid", ""))
                    _identify(reading, stated, of_adapter.get("node guid", ""), facts)
                    readings.append(reading)
        # grep may have left an adapter's firmware, and nothing of its ports.
        if named and "firmware version" in of_adapter and not re.search(_PORT_LINE, adapter):
            stated = {ours: of_adapter.get(theirs, "") for theirs, ours in _IBSTAT_SETTINGS.items()}
            _identify(PortReading("1", named[1]), stated, "", facts)
    return [*readings, facts] if readings or facts.settings else []


def read_devinfo(text: str) -> _Readings:
    readings, facts = _Readings(), HostReading()
    for adapter in blocks(text, "hca_id:")[1:]:
        heading, *ports = blocks(adapter, r"port:\s")
        of_adapter = labelled(heading)
        # Where grep has cut the ports' numbers, an adapter with one port is still clear.
        has_one_port = max(map(heading.lower().count, ("state:", "active_mtu:", "fw_ver:"))) == 1
        for fields in map(labelled, ports or [heading] * has_one_port):
            reading, fields = (
                PortReading(fields.get("port", "1")[:3], of_adapter.get("hca_id", "")[:64]),
                of_adapter | fields,
            )
            stated = {ours: fields.get(theirs, "") for theirs, ours in _DEVINFO_SETTINGS.items()}
            if fields.get("vendor_id") in _NVIDIA and fields.get("vendor_part_id"):
                stated["model"] = "MT" + fields["vendor_part_id"]
            elif re.fullmatch("[1-9][0-9]{0,4}", fields.get("vendor_part_id", "")):
                stated["model"] = hex(int(fields["vendor_part_id"]))  # as Broadcom's driver has it in sysfs
            state = fields.get("state", "").removeprefix("PORT_")
            # A port that is down shows a default.
            if "active" in state.lower() or not state:
                stated["active_mtu"] = fields.get("active_mtu", "").partition(" ")[0]
            physical = fields.get("phys_state", "").replace("_", "")
            _read_port(fields | {"state": state, "phys state": physical, "rate": _rate(fields)}, reading)
            stated["sm_lid"] = manager_lid(reading, fields.get("sm_lid", ""))
            _identify(reading, stated, fields.get("node_guid", ""), facts)
            readings.append(reading)
    return [*readings, facts] if readings else []


def read_links(text: str) -> _Readings:
    """Of `rdma link`."""
    readings, facts = _Readings(), HostReading()
    for device, port, rest in _LINK.findall(text):
        words = rest.split()
        fields = dict(zip(words[::2], words[1::2], strict=False))
        if "state" in fields:
            reading = PortReading(port, device)
            link_layer = "infiniband" if "sm_lid" in fields else "ethernet" if "netdev" in fields else ""
            physical = fields.get("physical_state", "").replace("_", "")
            _read_port({"state": fields["state"], "phys state": physical, "link layer": link_layer}, reading)
            stated = {"link_layer": link_layer, "sm_lid": manager_lid(reading, fields.get("sm_lid", ""))}
            _identify(reading, stated, "", facts)
            facts.same_ports.append((adapter_port(device, port), fields.get("netdev", "")))
            readings.append(reading)
    return [*readings, facts] if readings else []


def read_netdevs(text: str) -> _Readings:
    """Of `ibdev2netdev`. Up and Down are the netdev's, and that of IP over InfiniBand may be down on a good link."""
    readings, facts = _Readings(), HostReading()
    for line in _NETDEV.finditer(text):
        reading = PortReading(line["port"], line["device"])
        model, firmware = re.match(r"\((MT[0-9]+) ", line["about"]), re.search(r"\bfw ([0-9.]+)", line["about"])
        _identify(reading, {"model": model[1] if model else "", "firmware": firmware[1] if firmware else ""}, "", facts)
        if line["state"]:
            set_state(reading, line["state"], "", "", "")
        elif line["up"].lower() == "up" or line["netdev"].startswith(("en", "eth")):
            reading.values["oper_up"] = int(line["up"].lower() == "up")
        facts.same_ports.append((adapter_port(reading.device, reading.port), line["netdev"], line["address"] or ""))
        readings.append(reading)
    return [*readings, facts] if readings else []


def _identify(reading: PortReading, settings: dict[str, str], guid: str, facts: HostReading) -> None:
    reading.adapter_model, reading.adapter_guid = settings.get("model", ""), assigned_guid(guid)
    settings["link_layer"] = {"ib": "infiniband"}.get(layer := settings.get("link_layer", "").lower(), layer)
    if reading.adapter_guid and reading.port:
        reading.aliases = (f"{reading.adapter_guid}/{reading.port}",)
    if reading.device and reading.port:
        port = adapter_port(reading.device, reading.port)
        facts.settings |= {(port, name): text for name, text in settings.items() if text}


def _rate(fields: dict[str, str]) -> str:
    """As sysfs words it, from the width and the speed of a lane that `ibv_devinfo -v` gives."""
    lanes, gigabits = real(fields.get("active_width", "")), real(fields.get("active_speed", ""))
    return f"{lanes * gigabits:g} ({lanes:g}X)" if lanes and gigabits else ""


def _is_of_a_port(fields: dict[str, str], under_heading: bool) -> bool:
    """mlxlink has a state and a physical state too, and a speed and a width beside them."""
    has_state = "state" in fields and (under_heading or any(label in fields for label in _BESIDE_STATE))
    is_of_devinfo = fields.get("state", "").startswith("PORT_")
    return has_state and not (is_of_devinfo or fields.keys() & {"speed", "width"})


def _read_port(fields: dict[str, str], reading: PortReading) -> None:
    state = fields.get("state", "")
    if not _STATES.match(state):
        reading.unread.append(f"the port's state is {state[:40]!r}" if state else "the port's state is missing")
        return
    physical = fields.get("physical state") or fields.get("phys state", "")
    set_state(
        reading, state, physical, fields.get("rate", ""), fields.get("link layer") or fields.get("link_layer", "")
    )
