"""Whatever paths `inspect` is given: which files they hold, and whose each is."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from io import BufferedIOBase
from pathlib import Path

from collector.engine.analysis.fault import grouped
from collector.model.errors import InputError
from collector.parsing import saved_text
from collector.sources.saved.devices import SavedDevices, SavedFleet
from collector.sources.saved.outputs import (
    MAX_LINE_LENGTH,
    SYSFS,
    ToolOutput,
    outputs_of,
    read_long_log,
    read_session,
    tidied,
)
from collector.sources.saved.session import PORT_NAME, CommandRun, covers_many_hosts, names_a_tool
from collector.sources.saved.subnets import SavedListing, read_saved
from collector.sources.saved.sysfs_trees import read_tree, sysfs_root
from collector.sources.saved.tools import TOOLS
from collector.topology.names import device_key, natural_order

MAX_FILE_BYTES = 8 << 20  # of one host's output; a fleet's and a subnet's may be larger, and a log of any size
_BLOCK_BYTES, _HEAD_BYTES = 1 << 20, 1 << 16
_MOST_FILES = 20_000  # in one host's folder
_HOST_LIKE = re.compile(r"[a-zA-Z][\w.-]*[0-9][\w.-]*|[0-9]{1,3}(?:\.[0-9]{1,3}){3}")
_LONG_LINE = re.compile(rf"(\n[^\n]{{{MAX_LINE_LENGTH}}})[^\n]+")
_NOT_OURS = "no tool's output that inspect reads"


@dataclass(slots=True)
class _Input:
    """One file, or one host's folder."""

    name: str  # of the host, unless the contents name it
    is_folder: bool = False
    outputs: list[tuple[ToolOutput, str]] = field(default_factory=list)  # each with the port that its file is named for
    of_subnets: list[SavedListing] = field(default_factory=list)
    skipped: list[tuple[str, Path]] = field(default_factory=list)  # why, and which file

    @property
    def stated_host(self) -> str:
        """Empty unless the contents name one host alone."""
        named = {device_key(each.run.host): each.run.host for each, _ in self.outputs if each.run.host}
        return named.popitem()[1] if len(named) == 1 else ""


def read_paths(paths: Sequence[Path], with_empty_ports: bool = False) -> SavedFleet:
    """A file that is none of ours is passed over and named, unless nothing else could be read.

    The ports that a subnet's listing leaves out, because they are down, matter only beside a plan.
    """
    paths = list(dict.fromkeys(paths))
    inputs = [each for path in paths for each in _inputs_of(path, is_alone=len(paths) == 1)]
    if not any((each.outputs and any(output.tool for output, _ in each.outputs)) or each.of_subnets for each in inputs):
        raise _refusal(paths[0], inputs)
    devices, disputed = SavedDevices(), _disputed_names(inputs)
    for given in inputs:
        stated = given.stated_host
        default = given.name if stated in disputed else stated or given.name
        for output, port in given.outputs:
            devices.add(output, default if stated else output.run.host or default, port)
        for listing in given.of_subnets:
            devices.add_subnet(
                [*listing.readings, *(listing.empty_ports if with_empty_ports else ())], listing.inner_devices
            )
        for why, file in given.skipped:
            devices.note_unread(why, str(file))
    is_a_bare_root = all(output.tool is SYSFS for each in inputs for output, _ in each.outputs)
    return devices.fleet(names_hosts=inputs[0].is_folder and not is_a_bare_root)


def _disputed_names(inputs: list[_Input]) -> set[str]:
    """Names that several hosts' output has, as where it was fetched from one head node, or no host has a name."""
    disputed = set()
    for claimants in grouped(inputs, lambda each: each.stated_host):
        name, folders = claimants[0].stated_host, sum(each.is_folder for each in claimants)
        is_no_name = name == "localhost" and (folders or len(claimants) > 1)
        if name and (is_no_name or folders > 1 or (len(claimants) > 1 and _are_of_two_hosts(claimants))):
            disputed.add(name)
    return disputed


def _refusal(path: Path, inputs: list[_Input]) -> InputError:
    why, file = next((pair for each in inputs for pair in each.skipped if pair[0] != _NOT_OURS), ("", path))
    if why:
        return InputError(f"{file}: {why}")
    if path.is_dir():
        return InputError(f"{path}: not a sysfs root with ports, and none of its files is a known tool's output")
    tools = ", ".join(dict.fromkeys(tool.title for tool in TOOLS))
    return InputError(
        f"{path}: found no port in it: expected UTF-8 output of {tools}, ibnetdiscover, ibqueryerrors, "
        "iblinkinfo or ibdiagnet, or LLDP JSON"
    )


def _inputs_of(path: Path, is_alone: bool) -> Iterator[_Input]:
    if not path.is_dir():
        path.stat()  # a path that is not there is the user's slip, whatever the others hold
        stem = Path(path.name.removesuffix(".gz")).stem
        # gpu01/ibstat.txt and gpu01/dmesg.txt are of one host, and gpu01.txt and gpu02.txt of two.
        is_of_its_folder = not is_alone and names_a_tool(stem)
        yield _read_files(_Input(path.absolute().parent.name if is_of_its_folder else stem), [path], is_alone)
    elif (of_a_subnet := read_saved(path)) is not None:
        yield _Input(path.name, of_subnets=[of_a_subnet])
    elif hosts := _folders_of_hosts(path):
        yield from (_read_folder(each) for each in hosts)
        yield from (each for file in _listed(path) if file.is_file() for each in _inputs_of(file, False))
    elif _are_of_two_hosts([folder := _read_folder(path)]):
        # Each file is one host's, as `dshbak -d` and `clush --outdir` leave them.
        yield from (each for entry in _listed(path) for each in _inputs_of(entry, False))
    else:
        yield folder


def _listed(folder: Path) -> list[Path]:
    entries = (
        each for each in folder.iterdir() if not each.name.startswith(".") and (each.is_file() or not each.is_symlink())
    )
    return sorted(
        (each for each in entries if each.is_file() or each.is_dir()), key=lambda each: natural_order(each.name)
    )


def _folders_of_hosts(folder: Path) -> list[Path]:
    inner = [] if sysfs_root(folder) else [each for each in _listed(folder) if each.is_dir()]
    are_hosts = all(
        sysfs_root(each) or (_HOST_LIKE.fullmatch(each.name) and not PORT_NAME.fullmatch(each.name)) for each in inner
    )
    return inner if are_hosts and len(inner) > 1 else []


def _are_of_two_hosts(inputs: list[_Input]) -> bool:
    """One adapter has two GUIDs."""
    guids: dict[tuple[str, str], str] = {}
    outputs = (output for given in inputs for output, _ in given.outputs)
    adapters = ((output.run.host, each) for output in outputs for each in output.ports if each.adapter_guid)
    return any(guids.setdefault((host, each.device), each.adapter_guid) != each.adapter_guid for host, each in adapters)


def _read_folder(folder: Path) -> _Input:
    root, whole = sysfs_root(folder), Path(os.path.abspath(folder))  # noqa: PTH100  a link keeps its own name
    given = _Input((whole.parent.name if whole.name == "sys" else whole.name) or "host", is_folder=True)
    if root:
        outputs = outputs_of(CommandRun(), SYSFS, read_tree(root))
        given.outputs += [(each, "") for each in outputs if each.ports or any(one.settings for one in each.facts)]
    if root and root != folder / "sys":
        # Only its top holds saved output, since the rest is the kernel's.
        return _read_files(given, [each for each in _listed(folder) if each.is_file() and each.name != "uevent"])
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        if any(name.endswith(".db_csv") for name in names) and (run := read_saved(Path(parent))) is not None:
            given.of_subnets.append(run)
            continue
        skipped = ("sys", "proc", "dev") if root and parent == str(folder) else ()
        folders[:] = sorted((each for each in folders if each not in skipped and each[0] != "."), key=natural_order)
        files += filter(
            Path.is_file, (Path(parent, each) for each in sorted(names, key=natural_order) if each[0] != ".")
        )
        if len(files) > _MOST_FILES:
            raise InputError(f"{folder}: holds more than the limit of {_MOST_FILES:,} files for one host")
    return _read_files(given, files)


def _read_files(given: _Input, files: list[Path], is_alone: bool = False) -> _Input:
    for file in files:
        of_a_subnet, outputs, why = None, [], _NOT_OURS
        try:
            of_a_subnet = read_saved(file)
            outputs = _read_file(file)  # a terminal's log may hold a host's tools beside the subnet's
        except (InputError, OSError) as error:
            if is_alone and isinstance(error, OSError):
                raise
            why = getattr(error, "strerror", None) or str(error).removeprefix(f"{file}: ")
        named = None if is_alone else re.search(rf"(?<![A-Za-z0-9])(?:{PORT_NAME.pattern})", file.name)
        given.outputs += [(output, named[0] if named else "") for output in outputs]
        given.of_subnets += [] if of_a_subnet is None else [of_a_subnet]
        given.skipped += [] if outputs or of_a_subnet is not None else [(why, file)]
    return given


def _read_file(path: Path) -> list[ToolOutput]:
    try:
        with gzip.open(path) if path.is_file() and saved_text.is_gzipped(path) else path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
            if len(content) <= MAX_FILE_BYTES:
                return read_session(_decoded(content))
            limit, head = MAX_FILE_BYTES, tidied(_decoded(content[:_HEAD_BYTES]))
            if covers_many_hosts(head):
                limit = saved_text.MAX_FILE_BYTES
                if (
                    path.stat().st_size <= limit
                    and len(content := content + file.read(limit + 1 - len(content))) <= limit
                ):
                    return read_session(_decoded(content))
            elif file.seekable() and (outputs := read_long_log(partial(_blocks_of_lines, file))):
                return outputs
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError("its gzip data is cut short or damaged") from None
    raise InputError(f"larger than the limit of {limit >> 20} MiB")


def _decoded(content: bytes) -> str:
    """PowerShell saves what ssh prints as UTF-16."""
    return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")


def _blocks_of_lines(file: BufferedIOBase) -> Iterator[str]:
    file.seek(0)
    unfinished = b""
    while piece := file.read(_BLOCK_BYTES):
        lines, newline, unfinished = (unfinished + piece).rpartition(b"\n")
        unfinished = unfinished[:MAX_LINE_LENGTH]
        if newline:
            yield _LONG_LINE.sub(r"\1", tidied("\n" + lines.decode("utf-8-sig", "replace")))[1:] + "\n"
    yield tidied(unfinished.decode(errors="replace"))
