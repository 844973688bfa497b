"""`fabricwatch alerts`."""

import argparse
from typing import Any

from collector.cli.client import Client, add_client_flags
from collector.cli.options import Commands
from collector.cli.output import print_json, print_table
from collector.model.wording import gpu_hours
from collector.parsing.times import to_the_second

_PAGE = 1000


def register(commands: Commands) -> None:
    parser = commands.add_parser("alerts", help="list a running collector's alerts", description="Newest first.")
    add_client_flags(parser)
    parser.add_argument(
        "--state", type=str.lower, choices=("firing", "resolved", "all"), help="default: firing, or all with --since"
    )
    parser.add_argument("--kind", type=str.lower, help="such as bad_link or pause_storm")
    parser.add_argument("--severity", type=str.lower, choices=("warning", "critical"))
    parser.add_argument("--device", help="at either end of the cable")
    parser.add_argument("--since", metavar="T", help="firing at or after this time: 2h, RFC 3339 or Unix seconds")
    parser.add_argument(
        "--sort", type=str.lower, choices=("newest", "cost"), help="cost: by the GPU-hours that jobs have lost to them"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    client, state = Client(arguments), arguments.state or ("all" if arguments.since else "firing")
    query = {name: getattr(arguments, name) for name in ("kind", "severity", "device", "since")}
    alerts, cursor = [], None
    while True:
        page = client.json("alerts", **query, state=None if state == "all" else state, limit=_PAGE, cursor=cursor)
        alerts += page["alerts"]
        if not (cursor := page["next"]):
            break
    if arguments.sort == "cost":  # here, since a cost that grew between two pages would slip past the cursor
        alerts.sort(key=lambda alert: -(alert["gpu_hours_lost"] or 0))
    if arguments.json:
        print_json({"alerts": alerts})
    elif alerts:
        print_table(("Detected (UTC)", "Alert", "Place", "What is wrong, and what to do"), map(_row, alerts))
    else:
        print("No alerts match." if state != "firing" or any(query.values()) else "No alerts are firing.")


def _row(alert: dict[str, Any]) -> tuple[str, ...]:
    marks = {"acknowledged": alert["acknowledged_at"], "silenced": alert["silenced_by"], "stale": alert["stale"]}
    state = ", ".join([alert["severity"], alert["state"], *(mark for mark, holds in marks.items() if holds)])
    lines = [alert["summary"], alert["action"]]
    if reopenings := alert.get("reopenings"):
        ended, reopened = (to_the_second(reopenings[-1][name]) for name in ("resolved_at", "reopened_at"))
        lines.append(f"It had ended at {ended}, and reopened at {reopened}.")
    if alert["state"] == "firing":
        lines += [
            f"{title}: {alert[name]}" for title, name in (("Cost", "cost"), ("To undo", "undo")) if alert.get(name)
        ]
        lines += [alert["drain"]["reason"]] if alert["drain"] else []
    elif alert.get("resolution"):
        lines.append(alert["resolution"])
    if alert["jobs"]:
        lines.append(
            "Jobs: " + ", ".join(job["id"] for job in alert["jobs"][:10]) + ", ..." * (len(alert["jobs"]) > 10)
        )
    if hours := alert.get("gpu_hours_lost"):
        lines.append(f"They have lost {gpu_hours(hours)} to it, by an estimate from traffic.")
    return (
        f"{to_the_second(alert['detected_at'])}\n{alert['id']}",
        f"{alert['kind']}\n{state}",
        f"{alert['device']} {alert['port'] or ''}".rstrip(),
        "\n".join(lines),
    )
