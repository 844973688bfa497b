"""The rig's fabric, with settings and a kernel's log that a test sets by hand."""

from dataclasses import replace

from collector.model.facts import DeviceFacts
from collector.model.log_events import LogEvent
from tests.rig import Rig, at

FATAL = "mlx5_core 0000:4f:00.0: poll_health:801:(pid 0): device's health compromised - reached miss count"


class StatedFacts:
    """Hosts have an MTU of 9000 and a quiet log. Switches have 9216, and no log."""

    def __init__(self, ends):
        self.by_device = {}
        for end in ends:
            is_host = end.device.startswith("gpu")
            self.by_device.setdefault(end.device, DeviceFacts(events=() if is_host else None))
            self.set(str(end), mtu=9000 if is_host else 9216)
            if is_host:
                self.set(str(end), netdev=end.port.replace("mlx5_", "eth"))

    def set(self, place, **settings):
        device, port = at(place)
        known = self.by_device[device]
        changed = {(port, name): str(value) for name, value in settings.items()}
        self.by_device[device] = replace(known, settings={**known.settings, **changed})

    def log(self, place, time, kind="firmware_fatal", text=FATAL, address="0000:4f:00.0"):
        device, port = at(place)
        known = self.by_device[device]
        event = LogEvent(f"boot-{time}-{port}", time, kind, text, port, address)
        self.by_device[device] = replace(known, events=(*known.events, event))

    def added_to(self, reports):
        return [replace(each, facts=self.by_device.get(each.declaration.device)) for each in reports]


def with_facts(rig):
    rig.facts, plain = StatedFacts(rig.peers), rig.reports
    rig.reports = lambda: rig.facts.added_to(plain())
    return rig


def warm_with_facts(**options):
    return with_facts(Rig(**options)).run(120)


def blind(rig, kind):
    """By what they lack, the devices on which the kind is blind."""
    return {each["lacks"]: each["devices"] for each in rig.engine.coverage().to_json()["blind"] if each["kind"] == kind}
