"""The acceptance document: one HTML file that needs nothing else."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from collector.answers.acceptance.judged_cables import JudgedCables
from collector.answers.acceptance.places import in_walking_order
from collector.answers.acceptance.wording import exact_duration, readable_time
from collector.model.whereabouts import place_in_words

POLICY = "default-src 'none'; style-src 'unsafe-inline'"
# A browser lays out only the parts that are open, and no more than this is open in each list.
_ROWS_IN_PART = 500


def document(report: JudgedCables, title: str) -> Iterator[str]:
    cables = in_walking_order(report.cables())
    lists: dict[str, list[Any]] = {name: [] for name in ("fail", "unknown", "repaired", "pass")}
    racks: dict[str | None, Counter[str]] = {}
    for cable in cables:
        lists["repaired" if cable["verdict"] == "pass" and cable["repaired_at"] else cable["verdict"]].append(cable)
        racks.setdefault(cable["rack"], Counter())[cable["verdict"]] += 1
    stream = _template().stream(report=report, title=title, lists=lists, racks=racks, total=len(cables))
    stream.enable_buffering(10_000)
    yield from stream


@cache
def _template() -> Any:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "time": readable_time,
        "duration": exact_duration,
        "place": place_in_words,
        "count": "{:,}".format,
        "ber": lambda ber: "\N{EN DASH}" if ber is None else f"{ber:.1e}" if ber else "0",
        "load": lambda load: "\N{EN DASH}" if load is None else f"{load:.0%}",
    }
    constants = {"policy": POLICY, "rows_in_part": _ROWS_IN_PART, "version": version("fabricwatch")}
    return environment.get_template("document.html", globals=constants)
