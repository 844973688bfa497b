"""A sysfs root or a file of tool output as readings. Formats are told by content, also among a terminal's prompts."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from collector.model.errors import InputError
from collector.parsing.terminal import without_escapes
from collector.sources.hosts import ethtool, mlxlink, modules, nvlink, perfquery
from collector.sources.hosts.reading import Reading
from collector.sources.hosts.sysfs import find_nics, read_nic
from collector.topology.names import natural_order

MAX_FILE_BYTES = 8 << 20
MAX_LINES, MAX_LINE_LENGTH = 200_000, 1 << 16
_COMMAND = re.compile(
    r"(?m)^(?:(?P<prompt>[^\n]{0,200}?)[$#%>] *|\+ )?(?:sudo )?(?:/[\w/]{1,60}/)?"
    r"(?P<tool>ethtool|mlxlink|mstlink|perfquery|nvidia-smi)\b(?P<arguments>[^\n|>]{0,300})[^\n]*$"
)
_JSON_START = re.compile(r'(?m)^(?:\[\s{0,40})?\{\s{0,40}"')
_TEXT_READERS = (
    ethtool.read_statistics,
    ethtool.read_fec,
    modules.read_modules,
    mlxlink.read_text,
    perfquery.read_counters,
    nvlink.read_smi,
)


def read_path(path: Path) -> list[Reading]:
    if path.is_dir():
        return _read_sysfs(path)
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    try:
        return read_output(content.decode("utf-8-sig", "replace"), path.stem)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_output(text: str, default_device: str) -> list[Reading]:
    """Outputs for one port merge, the later counting. Ports that the text does not name are numbered."""
    lines = without_escapes(text).replace("\xa0", " ").replace("\0", "").splitlines()
    if len(lines) > MAX_LINES or any(len(line) > MAX_LINE_LENGTH for line in lines):
        raise InputError(f"past the limit of {MAX_LINES:,} lines, or of {MAX_LINE_LENGTH:,} characters in a line")
    merged: dict[tuple[str, str], Reading] = {}
    unnamed = Counter[object]()
    for host, port, output in _runs("\n".join(lines)):
        for reader, readings in _read_run(output):
            for reading in readings:
                reading.device = reading.device or host or default_device
                reading.port = reading.port or (port if len(readings) == 1 else "")
                if not reading.port:
                    unnamed[reader] += 1
                    reading.port = str(unnamed[reader])
                if (known := merged.setdefault((reading.device, reading.port), reading)) is not reading:
                    known.absorb(reading)
    if not merged:
        raise InputError(
            "found no port in it: expected UTF-8 output of ethtool (-S, -m, --show-fec), mlxlink, perfquery "
            "or nvidia-smi nvlink"
        )
    return sorted(merged.values(), key=lambda reading: (natural_order(reading.device), natural_order(reading.port)))


def _read_sysfs(root: Path) -> list[Reading]:
    folder = root.absolute()
    inner = {"class": folder.parent, "infiniband": folder.parent.parent, "net": folder.parent.parent}
    readings = []
    for nic in find_nics(root) or find_nics(inner.get(folder.name, root)):
        reading = read_nic(nic, with_other_errors=True)
        reading.device, reading.port = (nic.rdma_device, nic.rdma_port.name) if nic.rdma_port else (nic.name, "1")
        readings.append(reading)
    if not readings:
        raise InputError(f"{root}: not a sysfs root with ports: nothing under class/infiniband or class/net")
    return readings


def _runs(text: str) -> Iterator[tuple[str, str, str]]:
    """The host and port of each command line, with its output."""
    host, port, start = "", "", 0
    for command in _COMMAND.finditer(text):
        yield host, port, text[start : command.start()]
        named = re.search(r"@([\w.-]+)", command["prompt"] or "")
        host, port, start = named[1] if named else "", _port_of(command["tool"], command["arguments"]), command.end()
    yield host, port, text[start:]


def _port_of(tool: str, arguments: str) -> str:
    if tool == "ethtool":
        return next((word for word in arguments.split() if word[0].isalpha()), "")
    device, port = (re.search(rf" {flag}[ =]+(\S+)", arguments) for flag in ("(?:-d|--device)", "(?:-p|--port)"))
    return "/".join(found[1].removeprefix("/dev/mst/") for found in (device, port) if found and "link" in tool)


def _read_run(output: str) -> Iterator[tuple[object, list[Reading]]]:
    plain, position = [], 0
    while start := _JSON_START.search(output, position):
        plain.append(output[position : start.start()])
        try:
            document, position = json.JSONDecoder().raw_decode(output, start.start())
        except (ValueError, RecursionError) as error:
            raise InputError(f"its JSON is cut short or damaged: {getattr(error, 'msg', 'too large')}") from None
        yield ethtool.read_fec, ethtool.read_fec_json(document)
        yield mlxlink.read_text, mlxlink.read_json(document)
    text = "\n".join([*plain, output[position:]])
    for reader in _TEXT_READERS:
        yield reader, reader(text)
