"""Settings and log events as text columns of a recording. Those of a whole device are given with each of its ports."""

import json
from collections import defaultdict

from pydantic import ConfigDict, TypeAdapter, ValidationError

from collector.model.device_settings import SETTINGS, SettingScope, checked_setting
from collector.model.errors import InputError
from collector.model.facts import DeviceFacts
from collector.model.log_events import MAX_EVENTS, LogEvent, checked_event

LOG_EVENTS = "log_events"  # a JSON list; an empty one says that the log was read, and had nothing on this port
FACT_LABELS = (*SETTINGS, LOG_EVENTS)
_EVENTS = TypeAdapter(list[LogEvent], config=ConfigDict(allow_inf_nan=False))


def fact_labels(facts: DeviceFacts | None, port: str) -> tuple[str, ...]:
    if facts is None:
        return ("",) * len(FACT_LABELS)
    settings = (facts.settings.get((port, name)) or facts.settings.get(("", name), "") for name in SETTINGS)
    events = [each._asdict() for each in facts.events or () if each.port in (port, "")]
    # Some spreadsheets start a cell, and so a formula, after any semicolon.
    return (*settings, "" if facts.events is None else json.dumps(events).replace(";", "\\u003b"))


def parse_fact(name: str, text: str) -> str:
    if name == LOG_EVENTS:
        _parse_events(text)
        return text
    # A table with gaps in a column of whole numbers is often saved with decimals.
    return checked_setting(name, text.removesuffix(".0") if SETTINGS[name].type is int else text)


def _parse_events(text: str) -> list[LogEvent]:
    try:
        events = _EVENTS.validate_json(text)
    except ValidationError:
        raise InputError(f"{text[:40]!r} is not a JSON list of events, each with id, time, kind and text") from None
    if len(events) > MAX_EVENTS:
        raise InputError(f"past the limit of {MAX_EVENTS} log events")
    return list(map(checked_event, events))


class RecordedFacts:
    """Devices go by number."""

    def __init__(self) -> None:
        self.by_device: dict[int, DeviceFacts] = {}
        self._labels: dict[int, dict[tuple[str, str], str]] = defaultdict(dict)  # by port and name

    def relabel(self, device: int, port: str, labels: dict[str, str]) -> None:
        for name in labels.keys() & FACT_LABELS:
            is_device_wide = name in SETTINGS and SETTINGS[name].scope is SettingScope.DEVICE
            self._labels[device]["" if is_device_wide else port, name] = labels[name]

    def restate(self, device: int, clock_offset: float) -> None:
        if device not in self._labels:
            return
        stated = {key: text for key, text in self._labels[device].items() if text}
        logs = [_parse_events(stated.pop(key)) for key in list(stated) if key[1] == LOG_EVENTS]
        events = sorted({each.id: each for log in logs for each in log}.values(), key=lambda each: each.time)
        facts = DeviceFacts(stated, tuple(events[-MAX_EVENTS:]) if logs else None).shifted(clock_offset)
        if facts != self.by_device.get(device):
            self.by_device[device] = facts
