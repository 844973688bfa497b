"""Turns the readings of a host's sources into its reports."""

from collector.model.samples import MAX_DEVICE_ALIASES, Column, Declaration, Report
from collector.parsing.names import cleaned_label
from collector.sources.common.assembler import Assembler
from collector.sources.common.readings import PortReading


class HostPorts:
    def __init__(self, identity: Declaration) -> None:
        """`identity` has no ports or columns yet."""
        self._device, self._assembler = identity.device, Assembler(identity)
        self._assembler.describe_device(identity.device)
        # None is ever dropped: an adapter that stops answering is still this host's.
        self._aliases = dict.fromkeys(identity.aliases)

    def report(self, readings: list[tuple[int, PortReading]], time: float) -> Report:
        for rank, reading in sorted(readings, key=lambda pair: pair[0]):
            self._put(reading, time, rank)
            if reading.adapter_guid:
                self._aliases[reading.adapter_guid] = None
        self._assembler.describe_device(self._device, aliases=tuple(self._aliases)[:MAX_DEVICE_ALIASES])
        (report,) = self._assembler.reports(time)
        return report

    def _put(self, reading: PortReading, time: float, rank: int) -> None:
        assembler, device, port = self._assembler, self._device, cleaned_label(reading.port)
        assembler.describe_port(device, port, **({"domain": reading.domain} if reading.domain else {}))
        if reading.module_serial:  # a pulled module keeps its serial, so that putting it back is no replacement
            assembler.describe_module(device, port, cleaned_label(reading.module_serial), reading.module_make)
        if reading.aliases:
            assembler.describe_port(device, port, aliases=reading.aliases)
        if reading.neighbor:
            assembler.describe_port(device, port, neighbor=reading.neighbor if all(reading.neighbor) else None)
        for name, value in reading.values.items():
            column = reading.columns.get(name) or Column(name)
            series = assembler.series(device, port, column, rank)
            # Stuck at a top that no width can express, as a count of words is: better unknown than idle.
            if column.saturates or name not in reading.saturated:
                assembler.put_one(series, value, time)
