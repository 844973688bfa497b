"""A saved terminal session as its commands, each with its host, its ports, its time and its output."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

_TOOLS = r"ethtool|mlxlink|mstlink|perfquery|nvidia-smi|ibstat(?:us)?|portstat|show int\w*"
_TOOL = rf"(?:sudo )?(?:/[\w/]{{1,60}}/)?(?P<tool>{_TOOLS})\b"
_PROMPT = r"(?:(?P<prompt>[^\n]{0,200}?)[$#%>] *|\+ )?"
_COMMAND_LINE = re.compile(rf"(?m)^{_PROMPT}(?P<line>(?:(?:date|sleep)[^\n;&]{{0,40}}(?:;|&&) *)?{_TOOL}[^\n]*)$")
_COMMAND = re.compile(rf"{_TOOL}(?P<arguments>[^|>;&]{{0,300}})")
_MAIL_QUOTE = re.compile(r"(?m)^(?:> ?)+")
_OF_A_HOST = re.compile(r"(?m)^(?=[a-z.-]{1,63}[0-9])([a-z0-9.-]{2,128}): (.*)")
_SLEEP = re.compile(r"\bsleep ([0-9]{1,6})([smh]?)\b")
_SLEEP_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}
_ISO_TIME = r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:Z|[-+][0-9]{2}:?[0-9]{2})?"
_TIME = re.compile(rf"({_ISO_TIME})|\b([A-Z][a-z]{{2}} +[0-9]{{1,2}} [0-9:]{{8}}) [A-Z]{{3,5}} ([0-9]{{4}})")
# Commands that say nothing of a link's health, so that nothing is lost where their output is not read.
_IDLE = re.compile(
    r"ethtool .*(?:-[ikglcaTPx]|--driver|--version)\b|nvidia-smi(?! nvlink)|ibstat -[lpV]|\S+ (?:-h|--help)"
)


@dataclass(frozen=True, slots=True)
class CommandRun:
    host: str = ""
    command: str = ""  # empty where the line is missing, or asks nothing of a link's health
    ports: tuple[str, ...] = ()  # one for each command on the line; empty where it names none
    time: float | None = None  # the last that was printed before it
    sleep_s: float | None = None  # between the commands of the line
    output: str = ""


def runs(text: str) -> Iterator[CommandRun]:
    for run in _runs_of_commands(_MAIL_QUOTE.sub("", text)):
        yield from _runs_of_hosts(run)


def _runs_of_hosts(run: CommandRun) -> Iterator[CommandRun]:
    """pdsh and clush put a host's name before each line, and mix the lines of their hosts."""
    hosts = {host for host, line in _OF_A_HOST.findall(run.output) if ":" in line}
    if not hosts:
        yield run
        return
    lines: dict[str, list[str]] = {"": []}
    for line in run.output.splitlines():
        found = _OF_A_HOST.match(line)
        host, rest = (found[1], found[2]) if found and found[1] in hosts else ("", line)
        lines.setdefault(host, []).append(rest)
    yield replace(run, output="\n".join(lines.pop("")))
    for host, own in lines.items():
        # Such lines are of a later command, unless they are of the host whose prompt this one had.
        yield replace(run if host == run.host else CommandRun(host), output="\n".join(own))


def _runs_of_commands(text: str) -> Iterator[CommandRun]:
    run, start = CommandRun(), 0
    for found in _COMMAND_LINE.finditer(text):
        output = text[start : found.start()]
        yield replace(run, output=output)
        line, host = found["line"][:1000], re.search(r"@([\w.-]+)", found["prompt"] or "")
        run = CommandRun(
            host=host[1] if host else "",
            command="" if _IDLE.match(line, found.start("tool") - found.start("line")) else line,
            ports=tuple(_port_of(each["tool"], each["arguments"]) for each in _COMMAND.finditer(line)),
            time=_last_time(text[found.end() : found.end() + 60] if line.startswith("date") else output[-400:]),
            sleep_s=sum(int(number) * _SLEEP_UNITS[unit] for number, unit in _SLEEP.findall(line)) or None,
        )
        start = found.end()
    yield replace(run, output=text[start:])


def _port_of(tool: str, arguments: str) -> str:
    if tool == "ethtool":
        return next((word for word in arguments.split() if word[0].isalpha()), "")
    if tool.startswith("show"):
        return next((word for word in arguments.split() if word.startswith("Eth")), "")
    device, port = (re.search(rf" {flag}[ =]+(\S+)", arguments) for flag in ("(?:-d|--device)", "(?:-p|--port)"))
    return "/".join(found[1].removeprefix("/dev/mst/") for found in (device, port) if found and "link" in tool)


def _last_time(text: str) -> float | None:
    """Only the difference of two is used, so a time without a zone is taken for UTC."""
    if not (times := _TIME.findall(text)):
        return None
    iso, day, year = times[-1]
    try:
        moment = datetime.fromisoformat(iso) if iso else datetime.strptime(f"{day} {year} Z", "%b %d %H:%M:%S %Y %z")
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
