"""`fabricwatch repairs`: record work on a cable, follow its soak, and look modules up."""

import argparse
from typing import get_args
from urllib.parse import quote

from collector.cli.client import Client, add_client_flags
from collector.cli.options import Commands
from collector.cli.output import print_json, print_table
from collector.model.document import Document
from collector.model.repair_terms import Action, Status
from collector.parsing.terminal import printable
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

    for verb, run in ((record, _record), (listing, _list), (withdraw, _withdraw), (module, _module), (fleet, _fleet)):
        add_client_flags(verb)
        verb.add_argument("--json", action="store_true", help="print one JSON document")
        verb.set_defaults(run=run)


def _action(text: str) -> str:
    return "_".join(text.lower().replace("-", " ").split())


def _record(arguments: argparse.Namespace) -> None:
    body = {name: getattr(arguments, name) for name in ("device", "port", "action", "by", "ticket", "note")}
    repair = Client(arguments).change("POST", "repairs", body)
    if arguments.json:
        print_json(repair)
    else:
        _print_repairs([repair])


def _withdraw(arguments: argparse.Namespace) -> None:
    Client(arguments).change("DELETE", f"repairs/{_in_path(arguments.id)}")
    if arguments.json:
        print_json({"withdrawn": arguments.id})


def _list(arguments: argparse.Namespace) -> None:
    query = {name: getattr(arguments, name) for name in ("device", "port", "status", "since")}
    reply = Client(arguments).json("repairs", **query, limit=_MOST_LISTED)
    if arguments.json:
        print_json(reply)
    elif reply["repairs"]:
        _print_repairs(reply["repairs"])
    else:
        print("No repairs match.")


def _module(arguments: argparse.Namespace) -> None:
    module = Client(arguments).json(f"modules/{_in_path(arguments.serial)}")
    if arguments.json:
        print_json(module)
        return
    firmware = f", firmware {module['firmware']}" if module["firmware"] else ""
    print(printable(f"{module['serial']}: {_part(module)}{firmware}"))
    for stay in module["stays"]:
        until = f"until {_time(stay['until'])} UTC" if stay["until"] else "and still there"
        successor = f", replaced by {stay['replaced_by']}" if stay["replaced_by"] else ""
        print(printable(f"\nIn {stay['device']} {stay['port']} from {_time(stay['since'])} {until}{successor}"))
        seen = [words.format(stay["worst"][name]) for name, words in _WORST if stay["worst"][name] is not None]
        seen += [f"{name} {stay[name]:,.0f}" for name in ("flaps", "errors") if stay[name] is not None]
        print(f"Its last week there: {', '.join(seen) or 'no history'}")
        if stay["alerts"]:
            rows = ((_time(alert["detected_at"]), alert["kind"], alert["summary"]) for alert in stay["alerts"])
            print_table(("Detected (UTC)", "Alert", "What was wrong"), rows)
        if stay["repairs"]:
            _print_repairs(stay["repairs"])


def _fleet(arguments: argparse.Namespace) -> None:
    report = Client(arguments).json("failures", since=arguments.since)
    if arguments.json:
        print_json(report)
        return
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

    print_table(("Done (UTC)", "Cable", "Work", "Status"), map(row, repairs))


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
