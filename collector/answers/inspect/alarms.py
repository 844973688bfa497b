"""The faults that a module or a tool states itself, under the kinds that the collector gives them."""

import re
from collections.abc import Iterator, Sequence

from collector.answers.inspect.totals import between_readings
from collector.engine.analysis.fault import Grade, Proof
from collector.sources.common.readings import PortReading

_COOL_IT = "Check the fans and the airflow, and that the module is fully seated; else replace it."
_POWER_IT = "Move the adapter to a slot that gives more power, or fit a module that draws less."
# What an alarm says; then the fault's kind, cause and action.
_ALARMS = (
    (re.compile(r"(?i)temperature (?:high|shutdown)|high temperature|thermal"), "overheating", "module", _COOL_IT),
    (re.compile(r"(?i)power budget"), "adapter_fault", "power", _POWER_IT),
    (re.compile(r"(?i)shorted cable|bus stuck"), "link_down", None, "Reseat the module, and then replace it."),
)


def prove_alarms(readings: Sequence[PortReading]) -> Iterator[Proof]:
    for port, reading in enumerate(readings):
        for alarm in reading.alarms:
            known = (
                Proof(port, Grade.BAD, alarm, True, cause, kind, action)
                for words, kind, cause, action in _ALARMS
                if words.search(alarm)
            )
            yield next(known, failed_module(port, reading, alarm))
        if reading.rises.get("module_high_temp"):
            text = f"the module was too hot {between_readings(reading)}"
            yield Proof(port, Grade.BAD, text, cause="module", kind="overheating", action=_COOL_IT)


def failed_module(port: int, reading: PortReading, text: str) -> Proof:
    """An alarm or darkness. Where the link is down, the far end may merely be shut or unplugged."""
    action = "Check that the far end is enabled. Then clean and reseat the cable, and if that fails replace the module."
    return Proof(port, Grade.BAD, text, reading.values.get("oper_up") != 0, kind="bad_link", action=action)
