"""Prometheus's text format, for families too large to pass through prometheus_client's objects."""

from collections.abc import Iterator, Sequence

import numpy as np

from collector.model.arrays import Floats

_SERIES_PER_CHUNK = 20_000  # between chunks, other requests get their turn


def labels(**values: object) -> str:
    escaped = (
        (name, str(value).replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n"))
        for name, value in values.items()
    )
    return ",".join(f'{name}="{value}"' for name, value in escaped)


def family(name: str, description: str, series: Sequence[str], values: Floats) -> Iterator[str]:
    """A value that is not known is left out, never zeroed."""
    known = np.flatnonzero(np.isfinite(values))
    if not len(known):
        return
    name, is_counter = f"fabricwatch_{name}", name.endswith("_total")
    yield f"# HELP {name} {description}\n# TYPE {name} {'counter' if is_counter else 'gauge'}\n"
    line = name + ("{%s} %.15g\n" if is_counter or name.endswith("timestamp_seconds") else "{%s} %.5g\n")
    for start in range(0, len(known), _SERIES_PER_CHUNK):
        chunk = known[start : start + _SERIES_PER_CHUNK]
        names = (
            series[start : start + len(chunk)]
            if len(known) == len(series)
            else [series[each] for each in chunk.tolist()]
        )
        yield "".join([line % pair for pair in zip(names, values[chunk].tolist(), strict=True)])
