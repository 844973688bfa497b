"""A value for each GPU of a host, as the text of one setting: `0-2,4-7: 18; 3: 17`."""

import re
from collections.abc import Iterable, Mapping

MOST_GPUS = 64
_RANGE = re.compile(r"([0-9]{1,2})(?:-([0-9]{1,2}))?")


def gpu_ranges(gpus: Iterable[int]) -> str:
    runs: list[list[int]] = []
    for gpu in sorted(gpus):
        if runs and runs[-1][-1] == gpu - 1:
            runs[-1][1:] = [gpu]
        else:
            runs.append([gpu])
    return ",".join("-".join(map(str, run)) for run in runs)


def by_gpu_text(values: Mapping[int, object]) -> str:
    """Empty values are left out."""
    holders: dict[str, list[int]] = {}
    for gpu, value in sorted(values.items()):
        if (text := str(value).replace(";", ",")) and gpu < MOST_GPUS:
            holders.setdefault(text, []).append(gpu)
    return "; ".join(f"{gpu_ranges(gpus)}: {text}" for text, gpus in holders.items())


def values_by_gpu(text: str) -> dict[int, str]:
    values: dict[int, str] = {}
    for part in text.split("; "):
        gpus, _, value = part.partition(": ")
        for first, last in _RANGE.findall(gpus) if value else ():
            values |= dict.fromkeys(range(int(first), int(last or first) + 1), value)
    return values
