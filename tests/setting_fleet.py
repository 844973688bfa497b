"""Devices that have only settings and link states, judged from one sample."""

from collector.answers.fleet_settings import FleetSettings
from collector.engine import Engine
from collector.model.catalogue import Role
from collector.model.facts import DeviceFacts
from collector.model.samples import Column, Declaration, Port, Report
from collector.service.config import Config
from tests.rig import START

OLD, USUAL, NEW = "28.9.1010", "28.43.2026", "28.44.1036"
ADAPTER = {"board": "MT_838", "model": "MT4129", "firmware": USUAL, "link_layer": "ethernet", "mtu": 9000}
_COLUMNS = (Column("oper_up"), Column("speed_gbps"))


def adapters(count=4, first=0, **settings):
    return {f"mlx5_{n}": ADAPTER | settings for n in range(first, first + count)}


def fleet(size=8, **changed):
    """By device and port, the settings; "" is the whole device. `changed` replaces or adds ports of a device."""
    devices = {f"gpu{n}": adapters() for n in range(size)}
    return devices | {name: devices.get(name, {}) | ports for name, ports in changed.items()}


def one(port, **settings):
    return {port: ADAPTER | settings}


class Judged:
    def __init__(self, devices, expect=()):
        config = Config.model_validate({"detectors": {"misconfigured": {"expect": expect}}})
        self.engine = Engine(config.detectors)
        self.engine.step(reports_of(devices, START), START)
        self.engine.finish()
        assert not self.engine.diagnoser.stage.failures
        self.scene = self.engine.diagnoser.stage.scene(START)
        self.mistakes = self.engine.diagnoser.detectors["misconfigured"].verdicts(self.scene).mistakes

    @property
    def blamed(self):
        """For each alert that would fire: its setting and its devices."""
        fabric = self.scene.fabric
        return [
            " ".join([wrong[0].setting, *dict.fromkeys(fabric.nodes[fabric.device_at(e.place)].name for e in wrong)])
            for wrong in self.mistakes
        ]

    def view(self, most_named=None):
        return FleetSettings(self.scene, self.engine.diagnoser).to_json(most_named)


def reports_of(devices, time):
    return [_report(device, ports, time) for device, ports in devices.items()]


def _report(device, ports, time):
    names = [name for name in ports if name]
    role = Role.LEAF if device.startswith("leaf") else Role.HOST
    declaration = Declaration(device, tuple(map(Port, names)), _COLUMNS, role=role)
    states = [{"oper_up": ports[name].get("up", 1), "speed_gbps": ports[name].get("gbps", 400)} for name in names]
    report = Report.from_values(declaration, time, states)
    stated = {(port, name): str(value) for port in ports for name, value in ports[port].items() if value is not None}
    report.facts = DeviceFacts({key: text for key, text in stated.items() if key[1] not in ("up", "gbps")})
    return report
