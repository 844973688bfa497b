"""A saved sysfs root, and the files of one that were pasted as text, through the agent's own readers."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from collector.model.errors import InputError
from collector.sources.common.host_reading import HostReading
from collector.sources.common.readings import PortReading
from collector.sources.hosts.facts import read_subjects
from collector.sources.hosts.machine import Machine
from collector.sources.hosts.pci.files import read_aer
from collector.sources.hosts.sysfs import adapter_model, find_nics, read_nic

_MOST_FILES = 20_000  # of one host
_PATH = r"/(?:sys|proc)/[\w./:@+-]{1,300}"
# grep puts a colon after the path, and a PCI address has some within it.
_GREPPED = re.compile(r"(?m)^[ \t]{0,8}(/(?:sys|proc)(?:/[\w.:@+-]{1,80}(?=/)){1,24}/[\w.@+-]{1,80}): ?(.*)")
_HEADED = re.compile(rf"(?m)^==> ({_PATH}) <==\n")
_CAT = re.compile(rf"\bcat((?: +{_PATH})+) *(?=[;&'\"]|$)")


def sysfs_root(folder: Path) -> Path | None:
    """The root that the folder is, or holds. A user may also name `class`, or a folder within that."""
    whole = folder.absolute()
    inner = {"class": whole.parent, "infiniband": whole.parent.parent, "net": whole.parent.parent}
    roots = (folder, folder / "sys", inner.get(whole.name, folder))
    return next((root for root in roots if (root / "class").is_dir() or (root / "bus/pci").is_dir()), None)


def read_tree(root: Path) -> list[PortReading | HostReading]:
    nics, readings = find_nics(root), list[PortReading | HostReading]()
    for nic in nics:
        reading = read_nic(nic, with_other_errors=True)
        reading.absorb(read_aer(nic))
        reading.device, reading.port = (nic.rdma_device, nic.rdma_port.name) if nic.rdma_port else (nic.name, "1")
        reading.adapter_model = adapter_model(nic)
        readings.append(reading)
    return [*readings, *read_subjects(Machine(root, nics))]


def pasted_files(output: str, command: str) -> Iterator[tuple[str, str]]:
    """Paths and their contents, as `grep`, `head`, `tail` and `cat` print them."""
    if paths := " ".join(_CAT.findall(command)).split():
        lines = output.strip("\n").split("\n")
        if not any(line.startswith("cat: ") for line in lines) and len(paths) in (1, len(lines)):
            yield from zip(paths, lines if len(paths) > 1 else ["\n".join(lines)], strict=True)
    elif "/sys/" in output or "/proc/" in output:
        _, *headed = _HEADED.split(output)
        yield from zip(headed[::2], headed[1::2], strict=True)
        path, lines = "", []
        for own_path, line in [*_GREPPED.findall(output), ("", "")]:
            if own_path != path and lines:
                yield path, "\n".join(lines)
            path, lines = own_path, lines if own_path == path else []
            lines.append(line)


def read_pasted(files: dict[str, str]) -> list[PortReading | HostReading]:
    if len(files) > _MOST_FILES:
        raise InputError(f"past the limit of {_MOST_FILES:,} files of one host's sysfs")
    with TemporaryDirectory(prefix="fabricwatch-") as folder:
        for path, content in files.items():
            if ".." not in path.split("/"):
                with suppress(OSError):  # another line has made a file of its folder
                    (file := Path(folder + path)).parent.mkdir(parents=True, exist_ok=True)
                    file.write_text(content, errors="replace")
        root = Path(folder, "sys")
        # A paste has only the files that were asked for, and the readers find ports by these.
        for marker in (*root.glob("class/infiniband/*"), *root.glob("class/net/*")):
            with suppress(OSError):
                if marker.parent.name == "net" and _is_physical(marker.name):
                    (marker / "device").mkdir(exist_ok=True)
                elif marker.parent.name == "infiniband" and not (marker / "ports").exists():
                    (marker / "ports/1").mkdir(parents=True)
        return [each for each in read_tree(root) if isinstance(each, HostReading) or each.values]


def _is_physical(netdev: str) -> bool:
    return netdev.startswith(("en", "eth", "rdma", "rail")) and "." not in netdev
