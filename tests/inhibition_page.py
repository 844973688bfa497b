"""Writes docs/inhibition.md from the table: `python -m tests.inhibition_page`."""

import textwrap

from collector.engine.alerts.inhibition import INHIBITIONS, Timing, in_order_of_diagnosis
from collector.engine.analysis import timers
from collector.engine.detectors.registry import KINDS
from tests.support import ROOT

PAGE = ROOT / "docs/inhibition.md"

_TEMPLATE = """\
<!-- Generated from collector/engine/alerts/inhibition.py by `python -m tests.inhibition_page`. -->
# Which alert hides which

One physical fault is one alert. While a cause's alert fires, a symptom gets no alert of its own if it lies within the
cause's [reach](#reach) and fits the [timing](#timing). A symptom that has an alert already is resolved, with the
cause's id in `superseded_by`. A symptom that goes on after its cause's alert has ended gets an alert then.

For example, a stuck NIC pauses its leaf, whose ports then discard packets. The `pause_storm` alert hides
`lossless_drops` at the ports that it has paused. A port that was discarding ten minutes before the storm keeps
its alert.

A wrong setting or a narrow PCIe link does not show how much harm it does. Its alert stands in for the symptom: it takes
over the symptom's summary, victims and severity, and hides what the symptom would hide. A stuck receiver always gets
its own `pause_storm`, since that says which port to shut.

## The table

{table}

Kinds are diagnosed in an order that follows from the table, so that a cause is named before its symptoms:

{order}.

Each [runbook](../collector/engine/detectors/runbooks) says what its detector does not take for a fault in the
first place.

## Reach

Over an alert's life its reach only grows, and it is kept over a restart. The exception is "same place", which follows
the alert's present places.

{reaches}

## Timing

{timings}

## Timers

Where a timer has both seconds and samples, the longer counts.

{timers}

Two more times are settings of the detectors. An alert resolves, and stops hiding, once samples have shown no fault for
its detector's `hold_s`. The alert of a link that flaps now and then stays open for up to `return_window_s`.
"""


def page():
    rows = [
        (
            _kinds(row.causes),
            _kinds(row.symptoms)
            + (", which the cause cites in its evidence" if row.cites else "")
            + (", for which the cause stands in" if row.stands_in else ""),
            _words(row.reach.__name__),
            _words(row.timing.name),
        )
        for row in INHIBITIONS
    ]
    reaches = {_words(row.reach.__name__): " ".join(row.reach.__doc__.split()) for row in INHIBITIONS}
    times = [
        (f"`{name}`", f"{timer.seconds:,g}" if timer.seconds else "", f"{timer.samples or ''}", timer.reason)
        for name, timer in vars(timers).items()
        if isinstance(timer, timers.Timer)
    ]
    return _TEMPLATE.format(
        table=_table(("Cause", "Symptoms", "Reach", "Timing"), rows),
        order=textwrap.fill(_kinds(in_order_of_diagnosis(KINDS)), 120),
        reaches=_table(("Reach", "Where the symptom is hidden"), reaches.items()),
        timings=_table(("Timing", "When the symptom is hidden"), [(_words(each.name), each.value) for each in Timing]),
        timers=_table(("Timer", "Seconds", "Samples", "Reason"), times),
    )


def _kinds(kinds):
    return ", ".join(f"`{kind}`" for kind in kinds)


def _words(name):
    return name.lower().replace("_", " ")


def _table(heading, rows):
    head, *body = (f"| {' | '.join(cells)} |" for cells in (heading, *rows))
    return "\n".join([head, "|---" * len(heading) + "|", *body])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
