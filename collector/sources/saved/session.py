"""A saved terminal session as its commands, each with its host, its ports, its time and its output."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice

from collector.model.catalogue import Role
from collector.model.errors import InputError
from collector.sources.saved.fleet_output import by_host, hosts_without_a_match
from collector.sources.saved.tools import TOOLS, Tool
from collector.topology.roles import role_from_names

PORT_NAME = re.compile(
    r"mlx[0-9]_(?:bond_)?[0-9]+|bnxt_re[0-9]+|(?:eth|en[ops]|enP|ib[ps]?|rdmap?|rocep?|bond|swp|Ethernet)[0-9][a-z0-9P]*"
)
_PROGRAM = r"(?:sudo )?(?:/[\w/.-]{1,60}/)?"
_ENDS = r"(?![\w:])"
_TOOLS = "|".join(dict.fromkeys(tool.command for tool in TOOLS))
_COMMAND = re.compile(rf"(?<![^\s'\";&|(]){_PROGRAM}(?P<call>(?P<tool>{_TOOLS}){_ENDS}(?P<arguments>[^|>;&]{{0,300}}))")
_OF_TOOL = [(tool, re.compile(rf"(?:{tool.command}){_ENDS}")) for tool in TOOLS]
_LAUNCHER = re.compile(rf"{_PROGRAM}(?:pdsh|clush) ")
_SSH = re.compile(r"\bssh(?: +-[ilopFJ] *\S+| +-\w+){0,8} +(?:[\w.-]+@)?(\w[\w.-]{0,127}) +\S")
_BEFORE_TOOL = r"(?:(?:date|sleep)[^\n;&]{0,40}(?:;|&&) *)?"
_OTHERS = r"(?:pdsh|clush) +-|for \w+ in |ssh [\w.@-]+ (?!exited)|cat /sys/|grep .{0,80} /sys/"
_BARE = rf"{_BEFORE_TOOL}{_PROGRAM}(?:(?:{_TOOLS}){_ENDS}|{_OTHERS})"
# A shell's own prompt may come before any command. Any other must come before one that we know.
_SHELL_PROMPT = r" {0,16}(?:\(\S{1,60}\) )?\[?[\w.-]{1,64}+@[\w.-]{1,128}+[^\n,;$#%>]{0,200}+(?=[$#%>])|(?=\$ )"
_COMMAND_LINE = re.compile(
    rf"\n(?:(?P<shell>{_SHELL_PROMPT})[$#%>] *+|(?P<other>(?!\t)[^\n$#%>]{{0,200}}+)[$#%>] *+(?={_BARE})"
    rf"|(?:\+ )?(?={_BARE}))(?P<line>[^\n]*)"
)
_MOST_COMMANDS, _LONGEST_LOOP = 100_000, 4000
_MAIL_QUOTE = re.compile(r"\n(?:> ?)+")
_LOOP = re.compile(r"for (\w+) in ([^;]{1,600}); *do (.*?);? *done\b")
_HEADING = re.compile(r"\n(?:={2,40}|-{2,40}|#{2,40}|\*{2,40}) ?([A-Za-z][\w.-]{0,127}?) ?[=#*-]{0,40} *(?=\n)")
_SLEEP = re.compile(r"\bsleep ([0-9]{1,6})([smh]?)\b")
_SLEEP_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}
_ISO_TIME = r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:Z|[-+][0-9]{2}:?[0-9]{2})?"
_TIME = re.compile(rf"({_ISO_TIME})|\b([A-Z][a-z]{{2}} +[0-9]{{1,2}} [0-9:]{{8}}) [A-Z]{{3,5}} ([0-9]{{4}})")
# Commands that say nothing of a fault, so that nothing is lost where their output is not read.
_IDLE = re.compile(r"ethtool .*(?:-[ikglcaTPx]|--driver|--version)\b|ibstat -[lpV]|ibv_devinfo -l|\S+ (?:-h|--help)")
_SHOWS_A_SAVED_FILE = re.compile(r"(?:z?cat|less|more) +(?![/ -])")


@dataclass(frozen=True, slots=True)
class CommandRun:
    host: str = ""
    command: str = ""  # from its first known tool on; empty where the line is missing
    tools: tuple[Tool, ...] = ()  # those that the line calls
    ports: tuple[str, ...] = ()  # one for each tool on the line; empty where it names none
    time: float | None = None  # the last that was printed before it
    sleep_s: float | None = None  # between the commands of the line
    output: str = ""
    is_silent: bool = False  # it printed nothing, and that is an answer

    @property
    def is_idle(self) -> bool:
        return not self.tools or bool(_IDLE.match(self.command))


def runs(text: str) -> Iterator[CommandRun]:
    text, heading = _MAIL_QUOTE.sub("\n", "\n" + text), ""
    for line, host, time, output in _commands(text):
        for own_line, own_output in _turns_of_a_loop(line, output):
            run = _run_of(own_line)
            run = replace(run, host=run.host or ("" if _LAUNCHER.match(own_line) else host), time=time)
            if not own_output.strip():
                if any(tool.reads_silence for tool in run.tools) and not _LAUNCHER.match(own_line):
                    yield replace(run, is_silent=True)
                continue
            # A heading names the host or the port of what follows it, and a host's goes on past a bare prompt.
            for word, part in _under_headings(own_output):
                is_port = bool(PORT_NAME.fullmatch(word))
                heading = word if word and not is_port else heading
                named = heading if (word and not is_port) or not run.host else run.host
                one = replace(run, host=named, ports=(word,) if is_port else run.ports)
                yield from _runs_of_hosts(one, part, bool(_LAUNCHER.match(own_line)))


def covers_many_hosts(head: str) -> bool:
    return len({run.host for run in runs(head)} - {""}) > 1 or any(by_host(head, False))


def names_a_tool(file_name: str) -> bool:
    """As `lspci-vv` and `rdma_link` do."""
    return any(_COMMAND.match(file_name.replace(mark, " ")) for mark in "-_.")


def _commands(text: str) -> Iterator[tuple[str, str, float | None, str]]:
    """Each command line with the host of its prompt, its time and its output."""
    line, host, time, start, since = "", "", None, 0, 0
    lines = list(islice(_COMMAND_LINE.finditer(text), _MOST_COMMANDS + 1))
    if len(lines) > _MOST_COMMANDS:
        raise InputError(f"past the limit of {_MOST_COMMANDS:,} command lines")
    for found in lines:
        yield line, host, time, text[start : found.start() + 1]
        line, named = found["line"][:1000].strip(), re.search(r"@([\w.-]+)", found["shell"] or found["other"] or "")
        host = named[1] if named and not _SHOWS_A_SAVED_FILE.match(line) else ""
        before = text[max(since, found.start() - 400) : found.start()]
        start, time = found.end(), _last_time(text[found.end() : found.end() + 60] if line[:4] == "date" else before)
        since = start if _COMMAND.search(line) else since
    yield line, host, time, text[start:]


@lru_cache(maxsize=1024)
def _run_of(line: str) -> CommandRun:
    """A fleet's output has each line many times."""
    calls, remote = list(_COMMAND.finditer(line)), _SSH.search(line)
    command = line[calls[0].start("call") :] if calls else line
    return CommandRun(
        remote[1] if remote else "",
        command.partition("| dshbak")[0].rstrip("'\" ") if remote or _LAUNCHER.match(line) else command,
        tuple(tool for tool, pattern in _OF_TOOL if any(pattern.match(each["call"]) for each in calls)),
        tuple(_port_of(each["tool"], each["arguments"]) for each in calls),
        sleep_s=sum(int(number) * _SLEEP_UNITS[unit] for number, unit in _SLEEP.findall(line)) or None,
    )


def _turns_of_a_loop(line: str, output: str) -> Iterator[tuple[str, str]]:
    """A shell's `for` as one command line a turn, where it prints its variable; else as all its turns on one line."""
    if not (loop := _LOOP.search(line)):
        yield line, output
        return
    values, body = loop[2].split(), loop[3]
    is_listed = len(values) * len(body) < _LONGEST_LOOP and all(re.fullmatch(r"[\w.:/-]+", each) for each in values)
    variable = re.compile(rf"\$\{{{loop[1]}\}}|\${loop[1]}\b")

    def turn(value: str) -> str:
        return variable.sub(lambda _: value, body).replace('"', "")

    echoes = (each.replace("\\n", "").strip("\"' ") for each in re.findall(r"\becho +(?:-e +)?(?!-n)([^;&|]*)", body))
    if (echo := next(filter(variable.search, echoes), None)) is None:
        yield "; ".join(map(turn, values)) if is_listed and not _SSH.search(body) else body, output
        return
    before, after = (re.escape(each) for each in variable.split(echo)[:2])
    # Where it is printed bare, only the list tells it from a line of output.
    word = "|".join(map(re.escape, values)) if is_listed else r"[A-Za-z/][\w.:/-]{0,127}(?<!:)|[0-9a-f]{4}:[0-9a-f:.]+"
    first, *rest = re.split(rf"\n{before}({word}){after} *(?=\n)", output)
    yield "" if rest else body, first
    yield from zip(map(turn, rest[::2]), rest[1::2], strict=True)


def _under_headings(output: str) -> Iterator[tuple[str, str]]:
    """Such as `=== eth2 ===` and `## gpu07`."""
    word, start = "", 0
    for found in _HEADING.finditer(output):
        if PORT_NAME.fullmatch(found[1]) or (found[1][-1].isdigit() and role_from_names(found[1], ()) is Role.HOST):
            yield word, output[start : found.start() + 1]
            word, start = found[1], found.end()
    yield word, output[start:]


def _runs_of_hosts(run: CommandRun, output: str, is_launched: bool) -> Iterator[CommandRun]:
    texts = by_host(output, is_launched)
    is_of_one_host = list(texts) == [""]
    if is_launched and "grep" in run.command and any(tool.reads_silence for tool in run.tools):
        silent = (host for host in hosts_without_a_match(output) if host not in texts)
        yield from (replace(run, host=host, is_silent=True) for host in silent)
    for host, text in texts.items():
        if not host:
            yield replace(run if is_of_one_host or not is_launched else CommandRun(), output=text)
        elif is_launched or host == run.host:
            for word, part in _under_headings("\n" + text):
                yield replace(run, host=host, ports=(word,) if PORT_NAME.fullmatch(word) else run.ports, output=part)
        else:  # of a later command, whose line is missing
            yield CommandRun(host, output=text)


def _port_of(tool: str, arguments: str) -> str:
    words = [word.strip("'\"") for word in arguments.split()]
    if tool == "ethtool":
        return next((word for word in words if word[:1].isalpha()), "")
    if tool in ("mlxlink", "mstlink"):
        flags = ("(?:-d|--device)", "(?:-p|--port)")
        found = (re.search(rf" {flag}[ =]+([^\s'\"$]+)(?!\S*\$)", arguments) for flag in flags)
        return "/".join(each[1].removeprefix("/dev/mst/") for each in found if each)
    flagged = re.search(r" (?:-i|--interface|dev)[ =]+([A-Za-z][\w.-]*)", arguments)
    return flagged[1] if flagged else next(filter(PORT_NAME.fullmatch, words), "")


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
