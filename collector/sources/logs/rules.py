"""Which lines of the kernel's log are events. The first rule that matches gives the kind."""

import re
from typing import NamedTuple

from collector.model.log_events import ADAPTER_STARTED


class LogRule(NamedTuple):
    kind: str
    driver: str  # the line begins with its name, and then the adapter's PCI address
    pattern: str  # found anywhere in the rest of the line


RULES = (
    # Linux's mlx5/core/health.c, cmd.c and main.c. Heat is reported as a health issue too, and is not the firmware's.
    LogRule("firmware_fatal", "mlx5_core", r"Health issue observed, (?!High temperature)[^,]*, severity\([0-3]\)"),
    LogRule("firmware_fatal", "mlx5_core", r"device's health compromised|Fatal error \d+ detected"),
    LogRule("firmware_fatal", "mlx5_core", r"timeout\. Will cause a leak of a command resource"),
    LogRule(ADAPTER_STARTED, "mlx5_core", r"health recovery succeeded|firmware version: "),
    LogRule("firmware_fatal", "bnxt_en", r"FW STALL Detected|Detected firmware fatal condition"),
)
_OF_AN_ADAPTER = re.compile(r"(\w+) ([0-9a-f]{4,5}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])\b(.*)")
_COMPILED = [(rule, re.compile(rule.pattern)) for rule in RULES]


def recognise(line: str) -> tuple[str, str] | None:
    """The kind of event, and the adapter's address."""
    if found := _OF_AN_ADAPTER.match(line):
        for rule, pattern in _COMPILED:
            if rule.driver == found[1] and pattern.search(found[3]):
                return rule.kind, found[2]
    return None
