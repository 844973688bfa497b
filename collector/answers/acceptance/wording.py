"""Times and repairs as the report words them."""

from collector.model.alert import rfc3339
from collector.model.repairs import Repair
from collector.parsing.times import to_the_second

_WORK = {
    "cleaned": "cleaned",
    "reseated": "reseated",
    "replaced_module": "module replaced",
    "replaced_cable": "cable replaced",
    "other": "other work",
}


def readable_time(seconds: float) -> str:
    return f"{to_the_second(rfc3339(seconds))} UTC"


def exact_duration(seconds: float) -> str:
    """Never rounded up, as a time that falls short of a limit must not read as the limit."""
    minutes, rest = divmod(int(seconds), 60)
    parts = zip((*divmod(minutes, 60), rest), ("h", "min", "s"), strict=True)
    return " ".join(f"{count} {unit}" for count, unit in parts if count) or "0 s"


def repair_in_words(repair: Repair) -> str:
    ticket = f", ticket {repair.ticket}" if repair.ticket else ""
    return f"repaired at {readable_time(repair.at)} ({_WORK[repair.action]}{ticket})"
