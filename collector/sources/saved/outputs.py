"""A sysfs root or a file of tool output as readings. Formats are told by content, also among a terminal's prompts."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from collector.model.errors import InputError
from collector.parsing.terminal import without_escapes, without_prompts
from collector.sources.common.readings import PortReading
from collector.sources.hosts import ethtool, mlxlink, modules, nvlink, rdma_state, sonic
from collector.sources.hosts.sysfs import adapter_model, find_nics, read_nic
from collector.sources.infiniband import perfquery
from collector.sources.saved.changes import follow
from collector.sources.saved.session import CommandRun, runs
from collector.sources.saved.subnets import read_saved
from collector.topology.names import natural_order

MAX_FILE_BYTES = 8 << 20
MAX_LINES, MAX_LINE_LENGTH = 200_000, 1 << 16
_FORMATS = (
    "ethtool, mlxlink, ibstat, ibstatus, perfquery, ibqueryerrors, iblinkinfo, ibdiagnet, nvidia-smi nvlink "
    "or SONiC's show interfaces counters"
)
_JSON_START = re.compile(r'(?m)^(?:\[\s{0,40})?\{\s{0,40}"')
_TEXT_READERS = (
    ethtool.read_saved_statistics,
    ethtool.read_fec,
    ethtool.read_settings,
    modules.read_modules,
    mlxlink.read_text,
    perfquery.read_counters,
    rdma_state.read_ibstat,
    nvlink.read_smi,
    sonic.read_tables,
    sonic.read_histograms,
)


def read_path(path: Path) -> list[PortReading]:
    of_a_subnet = read_saved(path)
    if of_a_subnet is None:
        return _read_sysfs(path) if path.is_dir() else _read_file(path)
    # A terminal's log may hold a host's tools beside the subnet's. Other files are past the limits, or hold none.
    with suppress(InputError):
        of_a_subnet += [] if path.is_dir() else _read_file(path)
    return of_a_subnet


def _read_file(path: Path) -> list[PortReading]:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    try:
        return read_output(content.decode("utf-8-sig", "replace"), path.stem)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_output(text: str, default_device: str) -> list[PortReading]:
    """Outputs for one port merge, and a second one of the same tool is set against the first.

    Ports that the text does not name are numbered.
    """
    lines = without_escapes(text).replace("\xa0", " ").replace("\0", "").splitlines()
    if len(lines) > MAX_LINES or any(len(line) > MAX_LINE_LENGTH for line in lines):
        raise InputError(f"past the limit of {MAX_LINES:,} lines, or of {MAX_LINE_LENGTH:,} characters in a line")
    session = list(runs("\n".join(lines)))
    ports = _SavedPorts(default_device, has_several_hosts=len({run.host for run in session if run.host}) > 1)
    for run in session:
        ports.add(run)
    if not (readings := ports.merged()):
        raise InputError(f"found no port in it: expected UTF-8 output of {_FORMATS}")
    return sorted(readings, key=lambda reading: (natural_order(reading.device), natural_order(reading.port)))


class _SavedPorts:
    def __init__(self, default_device: str, has_several_hosts: bool) -> None:
        self._default_device, self._has_several_hosts = default_device, has_several_hosts
        # By device, port, reader and form: the readings so far as one, and the time of the last.
        self._latest: dict[tuple[str, str, object, str], tuple[PortReading, float | None]] = {}
        self._unnamed = Counter[object]()
        self._hosts: dict[str, str] = {}  # by device
        self._unread: list[CommandRun] = []

    def add(self, run: CommandRun) -> None:
        found = [(reader, readings) for reader, readings in _read_run(run.output) if readings]
        if run.command and not found and without_prompts(run.output).strip():
            self._unread.append(run)
        for reader, readings in found:
            for position, (reading, port) in enumerate(zip(readings, _names(run, len(readings)), strict=True)):
                self._name(reading, run.host, port, reader)
                self._keep(reading, reader, run.time, run.sleep_s if position and len(readings) > 1 else None)

    def merged(self) -> list[PortReading]:
        merged: dict[tuple[str, str], PortReading] = {}
        for reading, _ in sorted(self._latest.values(), key=lambda pair: pair[0].form):
            if (known := merged.setdefault((reading.device, reading.port), reading)) is not reading:
                known.absorb(reading)
        for run in self._unread[:100] if merged else ():
            if port := run.ports[0]:
                device = run.host or self._default_device
                touched = [merged.setdefault((device, port), PortReading(port, device))]
            else:
                touched = [each for each in merged.values() if self._hosts.get(each.device) == run.host]
            for reading in touched:
                reading.unread.append(f"the output of {run.command[:80]!r}")
        return list(merged.values())

    def _name(self, reading: PortReading, host: str, port: str, reader: object) -> None:
        if reading.device and host and self._has_several_hosts:  # each host has a gpu0 and a mlx5_0
            reading.device = f"{host} {reading.device}"
        reading.device = reading.device or host or self._default_device
        self._hosts[reading.device] = host
        reading.port = reading.port or port
        if not reading.port:
            self._unnamed[reading.device, reader] += 1
            reading.port = str(self._unnamed[reading.device, reader])

    def _keep(self, reading: PortReading, reader: object, time: float | None, slept_s: float | None) -> None:
        key = (reading.device, reading.port, reader, reading.form)
        if key in self._latest:
            earlier, then = self._latest[key]
            follow(earlier, reading, slept_s or (time - then if time and then and time != then else None))
            reading = earlier
        self._latest[key] = reading, time


def _names(run: CommandRun, outputs: int) -> list[str]:
    """The port of each of one tool's outputs, where the command line leaves no doubt."""
    if len(run.ports) == outputs:
        return list(run.ports)
    is_of_one_port = len(set(run.ports)) == 1 and outputs < len(run.ports)
    return [run.ports[0] if is_of_one_port else ""] * outputs


def _read_sysfs(root: Path) -> list[PortReading]:
    folder = root.absolute()
    inner = {"class": folder.parent, "infiniband": folder.parent.parent, "net": folder.parent.parent}
    readings = []
    for nic in find_nics(root) or find_nics(inner.get(folder.name, root)):
        reading = read_nic(nic, with_other_errors=True)
        reading.device, reading.port = (nic.rdma_device, nic.rdma_port.name) if nic.rdma_port else (nic.name, "1")
        reading.adapter_model = adapter_model(nic)
        readings.append(reading)
    if not readings:
        raise InputError(f"{root}: not a sysfs root with ports: nothing under class/infiniband or class/net")
    return readings


def _read_run(output: str) -> Iterator[tuple[object, list[PortReading]]]:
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
