"""A device's settings and log events to and from their message. Decoding refuses what the protocol forbids."""

from collector.model.device_settings import SETTINGS, SettingScope, checked_setting
from collector.model.errors import InputError
from collector.model.facts import DeviceFacts
from collector.model.log_events import MAX_EVENTS, LogEvent, checked_event
from collector.model.samples import Declaration
from collector.wire import telemetry_pb2 as pb
from collector.wire.codec import decode_time

MAX_SETTINGS = 32_768


def encode_facts(facts: DeviceFacts) -> pb.Facts:
    return pb.Facts(
        settings=[pb.Setting(port=port, name=name, value=value) for (port, name), value in facts.settings.items()],
        reads_log=facts.events is not None,
        events=[
            pb.LogEvent(id=event_id, time_ns=round(time * 1e9), kind=kind, text=text, port=port, address=address)
            for event_id, time, kind, text, port, address in facts.events or ()
        ],
    )


def decode_facts(message: pb.Facts, declaration: Declaration) -> DeviceFacts:
    """Settings of unknown names or ports are left out, so a device has no more than the limit on ports allows."""
    if len(message.settings) > MAX_SETTINGS or len(message.events) > MAX_EVENTS:
        raise InputError(f"a device may state {MAX_SETTINGS:,} settings and {MAX_EVENTS} log events at most")
    ports = {port.name: port.name for port in declaration.ports}  # the values are the copies to share
    settings = {
        (ports.get(each.port, ""), each.name): checked_setting(each.name, each.value)
        for each in message.settings
        if (spec := SETTINGS.get(each.name))
        and (each.port in ports if spec.scope is SettingScope.PORT else not each.port)
    }
    events = (
        LogEvent(e.id, decode_time(e.time_ns, "time_ns"), e.kind, e.text, ports.get(e.port, ""), e.address)
        for e in message.events
    )
    return DeviceFacts(settings, tuple(map(checked_event, events)) if message.reads_log else None)
