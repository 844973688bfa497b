"""Tool output as readings. Formats are told by content, also among a terminal's prompts."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from collector.model.errors import InputError
from collector.parsing.terminal import without_escapes
from collector.sources.common.host_reading import UNNAMED_PORT, HostReading
from collector.sources.common.readings import PortReading
from collector.sources.hosts.pci.lspci import without_lspci_details
from collector.sources.saved.markers import MarkerIndex
from collector.sources.saved.session import CommandRun, runs
from collector.sources.saved.sysfs_trees import pasted_files, read_pasted
from collector.sources.saved.tools import TOOLS, Readings, Tool

MAX_LINES, MAX_LINE_LENGTH = 200_000, 1 << 16  # of one host's output; past them, only a log is read
SYSFS = Tool("sysfs", "", (), lambda text, command: None, of_rdma_ports=True)
_MARKERS = MarkerIndex(TOOLS)
_LONG_LINE = re.compile(rf"\n[^\n]{{{MAX_LINE_LENGTH + 1}}}")


@dataclass(slots=True)
class ToolOutput:
    """What one tool said of one host in one run. Without a tool, it is output that was not understood."""

    run: CommandRun
    tool: Tool | None
    ports: list[PortReading] = field(default_factory=list)
    facts: list[HostReading] = field(default_factory=list)


def tidied(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return without_escapes(text).replace("\xa0", " ").replace("\0", "")


def read_session(text: str) -> list[ToolOutput]:
    found: list[ToolOutput] = []
    pastes: dict[str, tuple[CommandRun, dict[str, str]]] = {}
    for run in runs(without_lspci_details(tidied(text))):
        if not (run.output.strip() or run.is_silent):
            continue
        outputs, files = list(_read_run(run)), list(pasted_files(run.output, run.command))
        for path, content in files:
            if path in pastes.get(run.host, ("", {}))[1]:  # a second reading begins
                found += _of_paste(*pastes.pop(run.host))
            pastes.setdefault(run.host, (run, {}))[1][path] = content
        if not (outputs or files or run.is_idle or run.is_silent):
            outputs = [ToolOutput(replace(run, output=run.output.strip()[:200]), None)]
        found += outputs
    return found + [output for paste in pastes.values() for output in _of_paste(*paste)]


def read_long_log(blocks: Callable[[], Iterator[str]]) -> list[ToolOutput]:
    """Each call of `blocks` begins at the file's start, since a system's log has the lines of several programs."""
    first = next(blocks(), "")
    run = CommandRun(next((run.host for run in runs(first) if run.host), ""))
    readers = ((tool, tool.stream) for tool in _MARKERS.tools_in(first))
    return [output for tool, stream in readers if stream for output in outputs_of(run, tool, stream(blocks()))]


def outputs_of(run: CommandRun, tool: Tool, readings: Readings) -> Iterator[ToolOutput]:
    """One for each host that the readings name. A port is of the host that was named last."""
    by_host: dict[str, ToolOutput] = {}
    host = run.host
    for reading in [readings] if isinstance(readings, HostReading) else readings or ():
        host = reading.device or run.host if isinstance(reading, HostReading) else host
        if host not in by_host:
            by_host[host] = ToolOutput(replace(run, host=host, output=""), tool)
        if isinstance(reading, HostReading):
            by_host[host].facts.append(reading)
        else:
            by_host[host].ports.append(reading)
    return iter(by_host.values())


def _of_paste(run: CommandRun, files: dict[str, str]) -> Iterator[ToolOutput]:
    readings = read_pasted(files)
    says_anything = any(isinstance(each, PortReading) or each.settings or each.same_ports for each in readings)
    return outputs_of(replace(run, ports=()), SYSFS, readings if says_anything else None)


def _read_run(run: CommandRun) -> Iterator[ToolOutput]:
    output = run.output
    tools = list(dict.fromkeys([*run.tools, *_MARKERS.tools_in(output)]))
    if output.count("\n") > MAX_LINES or (len(output) > MAX_LINE_LENGTH and _LONG_LINE.search("\n" + output)):
        tools = [tool for tool in tools if tool.stream]
        if not tools:
            raise InputError(f"past the limit of {MAX_LINES:,} lines, or of {MAX_LINE_LENGTH:,} characters in a line")
    for tool in sorted(tools, key=TOOLS.index):
        yield from outputs_of(run, tool, tool.read(output, run.command))


class UnnamedPorts:
    """Names the ports that a tool's output does not: by its command line, else by `fallback`, else by number."""

    def __init__(self) -> None:
        self._counts = Counter[object]()

    def name(self, output: ToolOutput, host: str, fallback: str) -> None:
        for reading, port in zip(output.ports, _names(output.run, len(output.ports), fallback), strict=True):
            reading.port = reading.port or port or self._number(host, reading.device, output.tool)
        unnamed = [each for each in output.facts if any(port == UNNAMED_PORT for port, _ in each.settings)]
        for facts, port in zip(unnamed, _names(output.run, len(unnamed), fallback), strict=True):
            port = port or self._number(host, None, output.tool)
            facts.settings = {
                (port if own == UNNAMED_PORT else own, name): text for (own, name), text in facts.settings.items()
            }

    def _number(self, *key: object) -> str:
        self._counts[key] += 1
        return str(self._counts[key])


def _names(run: CommandRun, outputs: int, fallback: str) -> list[str]:
    """The port of each of one tool's outputs, where the command line leaves no doubt."""
    ports = run.ports or (fallback,)
    if len(ports) == outputs:
        return list(ports)
    is_of_one_port = len(set(ports)) == 1 and outputs < len(ports)
    return [ports[0] if is_of_one_port else ""] * outputs
