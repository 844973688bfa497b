"""`fabricwatch repairs`: record work on a cable, follow its soak, and look modules up."""

import argparse
from typing import Any, get_args
from urllib.parse import quote

from collector.cli.client import Client, add_question
from collector.cli.options import Commands
from collector.cli.output import print_table, print_text
from collector.model.document import Document
from collector.model.repair_terms import Action, Status
from collector.parsing.times import to_the_second

_MOST_LISTED = 100_000
_SINCE = "2h, RFC 3339 or Unix seconds"
_WORST = (
    ("ber", "worst BER {:.1e}"),
    ("rx_power_dbm", "least light in {:.1f} dBm"),
    ("tx_power_dbm", "least light out {:.1f} dBm"),
    ("module_temp_c", "hottest {:.0f} C"),
)


def register(commands: Commands) -> None:
    parser = commands.add_parser("repairs", help="record work on a cable, follow its soak, and look modules up")
    verbs = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    record = verbs.add_parser("record", help="record work once it is done; needs the write token, if there is one")
    record.add_argument("device", metavar="DEVICE")
    record.add_argument("port", metavar="PORT", help="the end that was worked on")
    record.add_argument("action", type=_action, choices=get_args(Action))
    record.add_argument("--by", default="", metavar="NAME", help="who did it")
    record.add_argument("--ticket", default="")
    record.add_argument("--note", default="")

    listing = verbs.add_parser("list", help="list repairs, newest first")
    listing.add_argument("--device", help="at either end of the cable")
    listing.add_argument("--port", help="with --device: only that port's cable")
    listing.add_argument("--status", type=str.lower, choices=get_args(Status))
    listing.add_argument("--since", metavar="T", help=f"done at or after this time: {_SINCE}")

    withdraw = verbs.add_parser("withdraw", help="remove a record that was made by mistake")
    withdraw.add_argument("id", metavar="ID")

    module = verbs.add_parser("module", help="say where a module has sat, with the evidence for a return")
    module.add_argument("serial", metavar="SERIAL")

    fleet = verbs.add_parser("fleet", help="rank repeat offenders, and failures per module-year by part")
    fleet.add_argument("--since", metavar="T", help=f"{_SINCE} (default: all that is kept)")

    add_question(record, _record, lambda repair: _print_repairs([repair]))
    add_question(listing, _list, lambda reply: _print_repairs(reply["repairs"]))
    add_question(withdraw, _withdraw, lambda _: None)
    add_question(module, lambda client, given: client.json(f"modules/{_in_path(given.serial)}"), _print_module)
    add_question(fleet, lambda client, given: client.json("failures", since=given.since), _print_fleet)


def _action(text: str) -> str:
    return "_".join(text.lower().replace("-", " ").split())


def _record(client: Client, arguments: argparse.Namespace) -> Any:
    body = {name: getattr(arguments, name) for name in ("device", "port", "action", "by", "ticket", "note")}
    return client.change("POST", "repairs", body)


def _withdraw(client: Client, arguments: argparse.Namespace) -> Document:
    client.change("DELETE", f"repairs/{_in_path(arguments.id)}")
    return {"withdrawn": arguments.id}


def _list(client: Client, arguments: argparse.Namespace) -> Any:
    query = {name: getattr(arguments, name) for name in ("device", "port", "status", "since")}
    return client.json("repairs", **query, limit=_MOST_LISTED)


def _print_module(module: Document) -> None:
    firmware = f", firmware {module['firmware']}" if module["firmware"] else ""
    print_text(f"{module['serial']}: {_part(module)}{firmware}")
    for installation in module["stays"]:
        _print_installation(installation)


def _print_installation(each: Document) -> None:
    until = f"until {_time(each['until'])} UTC" if each["until"] else "and still there"
    successor = f", replaced by {each['replaced_by']}" if each["replaced_by"] else ""
    print_text(f"\nIn {each['device']} {each['port']} from {_time(each['since'])} {until}{successor}")
    seen = [words.format(each["worst"][name]) for name, words in _WORST if each["worst"][name] is not None]
    seen += [f"{name} {each[name]:,.0f}" for name in ("flaps", "errors") if each[name] is not None]
    print(f"Its last week there: {', '.join(seen) or 'no history'}")
    if each["alerts"]:
        rows = ((_time(alert["detected_at"]), alert["kind"], alert["summary"]) for alert in each["alerts"])
        print_table(("Detected (UTC)", "Alert", "What was wrong"), rows)
    if each["repairs"]:
        _print_repairs(each["repairs"])


def _print_fleet(report: Document) -> None:
    print(f"From {_time(report['since'])} to {_time(report['until'])} UTC\n")
    if report["offenders"]:
        rows = (
            (_cable(cable), cable["incidents"], cable["repairs"], cable["reopened"], _time(cable["last_at"]))
            for cable in report["offenders"]
        )
        print_table(("Repeat offender", "Incidents", "Repairs", "Reopened", "Last (UTC)"), rows)
    else:
        print("No cable has failed twice.")
    print()
    if report["parts"]:
        headers = ("Part", "Modules", "Module-years", "Replaced", "Failures", "Per module-year", "At most (95%)")
        print_table(headers, map(_part_row, report["parts"]))
    else:
        print("No port reports a module's serial.")


def _part_row(part: Document) -> tuple[object, ...]:
    rates = (part[name] for name in ("failures_per_module_year", "at_most_per_module_year"))
    return (
        _part(part),
        part["modules"],
        _figure(part["module_years"]),
        part["replaced"],
        part["failures"],
        *("not watched" if rate is None else _figure(rate) for rate in rates),
    )


def _print_repairs(repairs: list[Document]) -> None:
    def row(repair: Document) -> tuple[str, ...]:
        serials = repair["fitted"] and f"{repair['removed']} -> {repair['fitted']}"
        return (
            f"{_time(repair['at'])}\n{repair['id']}",
            _cable(repair),
            "\n".join(filter(None, (repair["action"], serials, repair["by"], repair["ticket"], repair["note"]))),
            f"{repair['status']}\n{repair['reason']}",
        )

    if repairs:
        print_table(("Done (UTC)", "Cable", "Work", "Status"), map(row, repairs))
    else:
        print("No repairs match.")


def _cable(ends: Document) -> str:
    far = f"\n{ends['peer_device']} {ends['peer_port']}" if ends["peer_device"] else ""
    return f"{ends['device']} {ends['port']}{far}"


def _part(make: Document) -> str:
    return " ".join(filter(None, (make["vendor"], make["part_number"]))) or "make not reported"


def _figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def _time(stamp: str | None) -> str:
    return to_the_second(stamp) if stamp else "an unknown time"


def _in_path(text: str) -> str:
    return quote(text.strip(), safe="", errors="replace")
