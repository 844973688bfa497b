"""The flags with which `fabricwatch analyze` reads a Prometheus."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from collector.model.errors import InputError
from collector.parsing.terminal import printable

if TYPE_CHECKING:
    from collector.engine import Engine
    from collector.sources.common.steps import Step
    from collector.sources.prometheus.history import PrometheusPast

_DEFAULT_SINCE = "1d"
_SURVEY_AFTER_S = 600  # of samples; by then each exporter has been heard, and the engine knows what it lacks
# Flags that set a key of the `prometheus` entry
_KEYS = {
    "tls_ca": "ca",
    "tls_cert": "cert",
    "tls_key": "key",
    "token_file": "token_file",
    "username": "username",
    "password_file": "password_file",
    "tenant": "tenant",
    "device_label": "device_label",
    "cluster_label": "cluster_labels",
    "mapping": "mappings",
}


def add_flags(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group(
        "reading a Prometheus", "The entry of --config that has the same URL gives whatever these flags do not."
    )
    flags.add_argument("--prometheus", metavar="URL", help="read the exporters in this Prometheus, in place of files")
    flags.add_argument(
        "--since", metavar="T", help=f"how long ago, RFC 3339 or Unix seconds (default {_DEFAULT_SINCE})"
    )
    flags.add_argument("--until", metavar="T", help="the same (default now)")
    flags.add_argument("--step", metavar="S", help="judge only one sample in this time, such as 5m, which is quicker")
    flags.add_argument("--label", metavar="NAME=VALUE", action="append", help="only series with this label; repeatable")
    flags.add_argument("--device-label", metavar="NAME", help="the label that names a device, in place of instance")
    flags.add_argument("--cluster-label", metavar="NAME", action="append", help="a label that tells clusters apart")
    flags.add_argument("--mapping", type=Path, metavar="F", action="append", help="a mapping of your own; repeatable")
    flags.add_argument("--tls-ca", type=Path, metavar="F", help="the authority to trust")
    flags.add_argument("--tls-cert", type=Path, metavar="F", help="a client certificate")
    flags.add_argument("--tls-key", type=Path, metavar="F", help="the key of --tls-cert")
    flags.add_argument("--token-file", type=Path, metavar="F", help="a bearer token")
    flags.add_argument("--username", metavar="NAME", help="for basic authentication")
    flags.add_argument("--password-file", type=Path, metavar="F", help="the password of --username")
    flags.add_argument("--tenant", metavar="ID", help="Mimir's tenant")


def check_flags(arguments: argparse.Namespace) -> None:
    """A flag that would do nothing is refused."""
    idle = ("map", "value") if arguments.prometheus else ("since", "until", "step", "label", *_KEYS)
    if name := next((name for name in idle if getattr(arguments, name)), None):
        purpose = "recordings; a Prometheus takes --mapping" if arguments.prometheus else "--prometheus"
        raise InputError(f"--{name.replace('_', '-')} is only for {purpose}")


def open_past(
    arguments: argparse.Namespace, entries: Sequence[Any], progress: Callable[[str, float], None]
) -> "PrometheusPast":
    """`entries` are those of the config."""
    from pydantic import ValidationError

    from collector.parsing.documents import explain
    from collector.parsing.times import parse_moment
    from collector.sources.prometheus.history import PrometheusPast
    from collector.sources.prometheus.settings import PrometheusSettings

    now, url = time.time(), arguments.prometheus.strip()
    since = parse_moment(arguments.since or _DEFAULT_SINCE, now)
    until = min(parse_moment(arguments.until, now), now) if arguments.until else now
    if since >= until:
        raise InputError("--since must be before --until, and in the past")
    given = next((each.model_dump() for each in entries if each.url.rstrip("/") == url.rstrip("/")), {"url": url})
    given |= {key: value for flag, key in _KEYS.items() if (value := getattr(arguments, flag))}
    given["labels"] = given.get("labels", {}) | dict(map(_label, arguments.label or ()))
    try:
        settings = PrometheusSettings.model_validate(given)
    except ValidationError as error:
        raise explain(error, "--prometheus") from None
    return PrometheusPast(settings, since, until, _step_s(arguments.step) if arguments.step else 0, progress)


def with_survey(past: "PrometheusPast", engine: "Engine") -> Iterator["Step"]:
    """Its steps. Soon after the first, what was found is said on standard error."""
    steps, first_at = iter(past), None
    for step in steps:
        yield step
        first_at = first_at or (step.now if step.reports else None)
        if first_at and step.now - first_at >= _SURVEY_AFTER_S:
            break
    print(printable("\n".join(past.survey().with_coverage(engine.coverage()).sentences())), file=sys.stderr)
    yield from steps


def _label(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--label {text!r} must be of the form NAME=VALUE")
    return name.strip(), value


def _step_s(text: str) -> float:
    from collector.model.samples import MAX_INTERVAL_S, MIN_INTERVAL_S
    from collector.parsing.times import parse_duration

    seconds = parse_duration(text if text.strip()[-1:].isalpha() else f"{text.strip()}s")
    if not MIN_INTERVAL_S <= seconds <= MAX_INTERVAL_S:
        raise InputError(f"--step must be from {MIN_INTERVAL_S:g} to {MAX_INTERVAL_S:g} s")
    return seconds
