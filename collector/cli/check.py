"""`fabricwatch check`: for a Slurm health check or prolog."""

import argparse
import threading
from typing import Any

from collector.cli.client import Client, add_client_flags
from collector.cli.options import Commands
from collector.cli.output import print_json, print_text
from collector.model.errors import InputError

_EXIT_CODES = {"healthy": 0, "unhealthy": 1, "unknown": 3}


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "check",
        help="say whether a node's network is fit for jobs",
        description=(
            "Exits 0 if the node is healthy, 1 if it should be drained, and 3 if that cannot be known."
            " A drained node that must give its place to a graver fault also exits 0, until it has been resumed."
        ),
    )
    parser.add_argument("node", metavar="NODE")
    add_client_flags(parser)
    parser.add_argument("--timeout", type=float, default=3, metavar="S", help="then it is unknown (default 3)")
    parser.add_argument(
        "--verified",
        action="store_true",
        help="exit 3, not 0, until its cables have soaked since their last repair or alert; for resuming a node",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    if not 0 < arguments.timeout <= 3600:
        raise InputError("--timeout must be above 0, and at most 3600 seconds")
    answer = _ask(Client(arguments, arguments.timeout), arguments.node, arguments.timeout, arguments.verified)
    is_displaced = answer["advice"] == "resume" and answer["status"] != "healthy"
    must_wait = arguments.verified and answer["status"] == "healthy" and not answer["verified"]
    if arguments.json:
        print_json(answer)
    elif must_wait:
        print_text(f"{arguments.node} healthy, but not verified: {answer['why_unverified']}")
    else:
        print_text(f"{arguments.node} {'to be resumed' if is_displaced else answer['status']}: {answer['reason']}")
        if answer["resume_first"]:
            print_text(f"resume first: {' '.join(answer['resume_first'])}")
    return 0 if is_displaced else _EXIT_CODES["unknown" if must_wait else answer["status"]]


def _ask(client: Client, node: str, timeout_s: float, resuming: bool) -> dict[str, Any]:
    unknown: dict[str, Any] = {
        "node": node,
        "status": "unknown",
        "reason": f"no answer within {timeout_s:g} s",
        "alerts": [],
    }
    unknown |= {"verified": False, "why_unverified": "the collector does not say", "advice": None, "resume_first": []}
    answers = [unknown]

    def ask() -> None:
        try:
            reply = client.json("check", node=node, resuming=str(resuming).lower())
            if reply["status"] in _EXIT_CODES:
                reply["resume_first"] = list(map(str, reply["resume_first"]))
                answers.append({name: reply[name] for name in unknown})
        except Exception as error:  # a crash would exit 1, and drain every node
            reason = (
                str(error) if isinstance(error, InputError) else "the reply is not from a collector of this release"
            )
            answers.append(unknown | {"reason": reason})

    # A socket's timeout bounds neither a name lookup nor a reply that trickles in.
    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(timeout_s)
    return answers[-1]
