"""The alerts of `fabricwatch analyze`, for people to read."""

import textwrap

from collector.cli.output import print_table
from collector.model.alert import Alert, rfc3339
from collector.parsing.terminal import printable
from collector.parsing.times import to_the_second


def print_alerts(alerts: list[Alert]) -> None:
    if not alerts:
        print("No alerts.")
        return
    print_table(
        ("#", "Detected (UTC)", "Kind", "Severity", "Place", "Cause", "Outcome"),
        [
            (
                number,
                to_the_second(rfc3339(alert.detected_at)),
                alert.kind,
                alert.severity,
                alert.place_name,
                alert.cause,
                _outcome(alert),
            )
            for number, alert in enumerate(alerts, 1)
        ],
    )
    for number, alert in enumerate(alerts, 1):
        print()
        remarks = {"Action": alert.action, "Cost": alert.cost, "To undo": alert.undo, "Ended": alert.resolution}
        lines = [("", f"{heading}: {text}") for heading, text in remarks.items() if text]
        for lead, text in ((f"{number}.", alert.summary), *lines):
            print(textwrap.fill(printable(text), 100, initial_indent=f"{lead:<4}", subsequent_indent=" " * 4))
    firing = sum(alert.state == "firing" for alert in alerts)
    print(f"\n{len(alerts)} alert{'s' * (len(alerts) > 1)}, {firing} still firing at the end.")


def _outcome(alert: Alert) -> str:
    if alert.resolved_at is None:
        return "firing"
    return f"{'superseded' if alert.superseded_by else 'resolved'} {to_the_second(rfc3339(alert.resolved_at))}"
