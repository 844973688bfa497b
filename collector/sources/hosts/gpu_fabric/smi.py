"""The saved output of `nvidia-smi`: `-q` as text, XML or CSV, `-L`, `nvlink -s` and `topo -m`."""

import re
from collections import Counter

from collector.model.by_gpu import MOST_GPUS
from collector.sources.common.host_reading import HostReading
from collector.sources.hosts.gpu_fabric.gpus import GpuState, fabric_label, reading_of

# XML is read by its tags, as the text is by its labels, so a paste that is cut or filtered still serves.
_LABELS = (
    "product name|driver version|attached gpus|mig mode|current(?: mig)?|fabric|state|status|clique ?id|cluster ?uuid"
    "|summary|bandwidth|route unhealthy|route recovery in progress|access timeout recovery|incorrect configuration"
    "|gfm state"
)
_XML_ENTRY = re.compile(rf"(?i)<(?P<label>gpu|{_LABELS.replace(' ', '_')})(?: [^<>\n]*+)?>(?P<value>[^<\n]*+)")
_TEXT_ENTRY = re.compile(
    rf"(?i)\n[ \t]*+(?P<label>gpu(?= [0-9a-f]{{4,8}}:)|{_LABELS})(?: [0-9a-f:.]{{12,16}})?"
    r"[ \t]*+(?=[:\n]):?(?P<value>[^\n]*+)"
)
_OF_FABRIC = {"state", "status", "cliqueid", "clusteruuid", "summary", "bandwidth", "routerecoveryinprogress"}
_OF_FABRIC |= {"routeunhealthy", "accesstimeoutrecovery", "incorrectconfiguration", "gfmstate"}
_STATES = ("completed", "in progress", "not started", "not supported", "n/a")
_LISTED = re.compile(r"\s*+GPU\s++([0-9]{1,2}):\s++(.{1,80}?)\s*\(UUID")
_LINK = re.compile(r"(?i)\s*+Link\s++([0-9]{1,3}):\s*+(?:(<?inactive>?)|[0-9.]++ GB/s|<?(?:a?sleep|active)>?)\s*$")
_CUT_OR_ELIDED = re.compile(r"Link\b[^:]*+:?[^:]*+|[\[(<]?(?:\.{3,}+|…|snip)[^\n]{0,40}")
_FULL_BOARD = 8  # GPUs
_MATRIX_ROW = re.compile(r"(?m)^[ \t]*+GPU([0-9]{1,2})((?:[ \t]++(?:X|NV[0-9]{1,2}|PIX|PXB|PHB|NODE|SYS|SOC)\b)++)")
_ONE_TRUNK, _EVEN_MESH = 8, 4  # links between two GPUs


def read_query(text: str, command: str) -> HostReading | None:
    gpus: list[GpuState] = []
    totals: dict[str, str] = {}
    section = ""
    is_xml = "<fabric>" in text or "<product_name>" in text
    for entry in _XML_ENTRY.finditer(text) if is_xml else _TEXT_ENTRY.finditer(f"\n{text}\n"):
        label, value = fabric_label(entry["label"]), entry["value"].strip()
        if label in ("driverversion", "attachedgpus"):
            totals.setdefault(label, value)
        elif label == "productname" and section != "gpu" and not (is_xml or "nvidia-smi" in command):
            continue  # servers and adapters have one too
        elif label in ("gpu", "productname", "fabric"):
            # Where grep has cut the headings, what a GPU has only once begins the next.
            if label == "gpu" or not gpus or gpus[-1].fabric or (label == "productname" and gpus[-1].model):
                gpus.append(GpuState())
            gpus[-1].model, section = (value if label == "productname" else gpus[-1].model), label
        elif label == "migmode":
            section = label
        elif section == "migmode" and label in ("current", "currentmig") and gpus:
            gpus[-1].is_partitioned, section = value.lower() == "enabled", ""
        elif section == "fabric" and label in _OF_FABRIC and (label != "state" or value.lower() in _STATES):
            gpus[-1].fabric.setdefault(label, value)
    if not any(each.model or each.fabric for each in gpus):
        return None
    count = int(listed) if (listed := totals.get("attachedgpus", "")[:3]).isdecimal() else None
    only = re.search(r"\s(?:-i|--id)[ =]?([0-9]{1,2})(?:\s|$)", command)
    driver = re.match(r"[0-9.]*", totals.get("driverversion", ""))
    reading = reading_of(
        dict(enumerate(gpus[-(count or MOST_GPUS) :], int(only[1]) if only else 0)), count, driver[0] if driver else ""
    )
    if count and len(gpus) < count and not only:
        reading.unread.append(f"nvidia-smi -q shows {len(gpus)} of {count} GPUs")
    return reading


def read_csv(text: str, command: str) -> HostReading | None:
    """Of `--query-gpu=fabric.state,fabric.status --format=csv`. Without a header, the command names the columns."""
    lines = [line for line in text.splitlines() if line.strip()]
    at = next((at for at, line in enumerate(lines) if "fabric.state" in line), -1)
    header = re.search(r"--query-gpu[ =](\S+)", command) if at < 0 else re.search("(.*)", lines[at])
    labels = [fabric_label(each).removeprefix("fabric") for each in header[1].split(",")] if header else []
    rows = ([cell.strip() for cell in line.split(",")] for line in lines[at + 1 :][:MOST_GPUS])
    cells = [dict(zip(labels, row, strict=True)) for row in rows if len(row) == len(labels)]
    gpus = [
        GpuState(each.get("name", ""), fabric=each)
        for each in cells
        if each.get("state", "").lower().strip("[]") in _STATES
    ]
    return reading_of(dict(enumerate(gpus))) if gpus else None


def read_listing(text: str, command: str) -> HostReading | None:
    """Of `-L` and `nvlink -s`, which head each GPU alike."""
    gpus: dict[int, GpuState] = {}
    links: dict[int, dict[int, bool]] = {}
    gpu, incomplete = None, set[int]()
    for line in text.splitlines():
        if found := _LISTED.match(line):
            gpus.setdefault(gpu := int(found[1]), GpuState(" ".join(found[2].split())))
        elif gpu is None:
            continue
        elif found := _LINK.match(line):
            links.setdefault(gpu, {})[int(found[1])] = not found[2]
        elif "all links are inactive" in line.lower():
            links[gpu] = {}
        elif line.lstrip().startswith("MIG "):
            gpus[gpu].is_partitioned = True
        elif _CUT_OR_ELIDED.fullmatch(line.strip()):
            incomplete.add(gpu)
    if not gpus:
        return None
    is_filtered = bool(re.search(r"\||\s(?:-l|--link)\b", command))
    incomplete |= set(links if is_filtered else list(links)[-1:] if _is_cut(links) else ())
    for gpu in links.keys() - incomplete:
        gpus[gpu].links_up = sum(links[gpu].values())
    has_all = len(gpus) >= _FULL_BOARD or re.search(r"\s(?:-L|--list-gpus)\s*$", command)
    reading = reading_of(gpus, len(gpus) if has_all else None)
    if incomplete & links.keys():
        reading.unread.append("whether each GPU has all its NVLinks, since nvidia-smi nvlink -s is cut or filtered")
    return reading


def _is_cut(links: dict[int, dict[int, bool]]) -> bool:
    """The last GPU has only the first lines of the others'. One line less is more likely a lost link."""
    *others, last = [list(each) for each in links.values()] or [[]]
    longest = max(others, key=len, default=[])
    return 0 < len(last) < len(longest) - 1 and last == longest[: len(last)]


def read_matrix(text: str, command: str) -> HostReading | None:
    """Of `topo -m`, which gives the links between each two GPUs."""
    rows = {int(gpu): cells.split() for gpu, cells in _MATRIX_ROW.findall(text)}
    if not rows:
        return None
    size = max(map(int, re.findall(r"\bGPU([0-9]{1,2})\b", text))) + 1
    pairs = {
        gpu: [int(cell[2:]) if cell.startswith("NV") else 0 for cell in cells[:size] if cell != "X"]
        for gpu, cells in rows.items()
        if len(cells) >= size > 1
    }
    widths = Counter(width for row in pairs.values() for width in row)
    usual = max(widths, key=widths.__getitem__, default=0)
    # Through switches a GPU reaches each other one with all its links. A mesh shares them out, and an old one unevenly.
    # Where few pairs are joined, they are cards with bridges, which need not all have one.
    count = max if usual >= _ONE_TRUNK else sum
    return reading_of({gpu: GpuState(links_up=count(row)) for gpu, row in pairs.items() if usual >= _EVEN_MESH})
