"""`fabricwatch job --log`: why a job died, from what it printed."""

import argparse
import time
from collections.abc import Sequence
from typing import Any

from collector.cli.client import Client, NoCollector
from collector.cli.output import print_text
from collector.model.address import DEFAULT_HTTP
from collector.model.errors import InputError
from collector.model.wording import plural
from collector.parsing.times import parse_moment, to_the_second


def ask_of_logs(client: Client, arguments: argparse.Namespace) -> Any:
    """The logs are read here, however large. The collector gets only the hosts and the times."""
    from collector.answers.job_log.answer import judge_logs
    from collector.sources.jobs.logs.files import log_files

    def ask(nodes: Sequence[str], since: float, until: float) -> Any:
        try:
            return client.json("impact", nodes=",".join(nodes), since=since, until=until)
        except NoCollector:
            if arguments.http != DEFAULT_HTTP:
                raise
            raise InputError(f"no collector answers at {DEFAULT_HTTP}") from None

    now = time.time()
    since, until = (given and parse_moment(given, now) for given in (arguments.since, arguments.until))
    return judge_logs(log_files(arguments.log), ask, now, since=since, until=until)


def print_log_verdict(answer: dict[str, Any]) -> None:
    print_text(f"Network at fault: {answer['verdict']}. {answer['reason']}")
    if answer["action"]:
        print_text(f"Next: {answer['action']}")
    if answer["suspects"]:
        print("\nSuspects")
    for suspect in answer["suspects"]:
        print_text(f"  {suspect['reason']}")
        for line in suspect["lines"]:
            print_text(f"    {line['file']}:{line['line']}: {line['text']}")
    counts = [plural(count, name[:-1]) for name, count in answer["read"].items() if count]
    failed = f" It failed at {to_the_second(answer['failed_at'])} UTC." if answer["failed_at"] else ""
    print(f"\nRead {', '.join(counts)}.{failed}")
    if seen := answer["collector"]:
        period = f"from {to_the_second(seen['since'])} to {to_the_second(seen['until'])} UTC"
        print_text(f"The collector, {period}: {seen['reason']}")
    for note in answer["notes"]:
        print_text(note)
