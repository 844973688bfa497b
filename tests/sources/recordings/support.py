"""Recordings from text, and their steps as plain values."""

import numpy as np

from collector.sources.saved.steps import read_steps

T0 = 1_790_000_000


def steps_of(folder, *contents, naming=None):
    paths = [folder / f"{number}.csv" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_steps(paths, naming))


def cells(reports):
    """Pairs of (time on the collector's clock, device, port, name) and value."""
    for report in reports:
        declaration = report.declaration
        times = np.broadcast_to(report.time if report.read_times is None else report.read_times, report.values.shape)
        for row, port in enumerate(declaration.ports):
            values = report.port_values(row)
            for index, (name, _, _) in enumerate(declaration.columns):
                if name in values:
                    yield (times[row, index] + report.clock_offset, declaration.device, port.name, name), values[name]


def samples(steps):
    pairs = list(cells(report for step in steps for report in step.reports))
    assert len(dict(pairs)) == len(pairs), "a sample was given twice"
    return dict(pairs)
