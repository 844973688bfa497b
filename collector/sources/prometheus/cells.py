"""The latest value of each name at each port, held until its device's next report."""

from collections.abc import Hashable

import numpy as np

from collector.model.arrays import Bools, Floats, Ints
from collector.model.catalogue import is_counter
from collector.model.samples import Column, Endpoint
from collector.model.slots import grown
from collector.sources.common.assembler import Assembler
from collector.sources.common.readings import NO_LIGHT_DBM
from collector.sources.prometheus.exporters import PEER
from collector.sources.prometheus.stated import StatedSettings

# Past 2^53 a double has lost its last digits. That does no harm to these counters; any other then hides single
# errors, or is a placeholder such as DCGM's 2^63 - 14.
_EXACT_BELOW = 2.0**53
_BULK = {"rx_bytes", "tx_bytes", "rx_packets", "tx_packets", "fec_received_bits", "fec_bin_0", "xmit_wait_ticks"}
_ROUNDING = 1e-11  # VictoriaMetrics keeps about twelve digits
_FORGET_PEER_AFTER_S = 1800.0
# What an exporter means by leaving a counter out. The counter's own series may only be late, so it must have had time.
IMPLIED_ZERO, _ABSENT_FOR_S = -0.0, 120.0
_NOT_A_NUMBER = -1  # in place of the assembler's series, for text


class LatestValues:
    def __init__(self, assembler: Assembler, stated: StatedSettings) -> None:
        self._assembler, self._stated = assembler, stated
        self.devices: list[str] = []
        self._device_numbers: dict[str, int] = {}
        self._numbers: dict[Hashable, int] = {}
        self.device = np.zeros(0, np.int32)
        self.time = np.zeros(0)
        self.is_setting = np.zeros(0, bool)  # it goes along with its device's next report, and brings none about
        self._series, self._value, self._ceiling = np.zeros(0, np.int32), np.zeros(0), np.zeros(0)
        self._is_counter, self._is_held = np.zeros(0, bool), np.zeros(0, bool)
        self._is_unlit = np.zeros(0, bool)  # a lane that has never had light, and so is not in use
        self._undisputed = np.zeros(0)  # its last value while only one series gave it
        # The value of a text cell is a position in `_texts`.
        self._texts: list[str | Endpoint] = []
        self._positions: dict[str | Endpoint, int] = {}
        self._text_cells: dict[int, tuple[Endpoint, str]] = {}
        self._setting_cells: dict[int, tuple[Endpoint, str, int, bool]] = {}  # with its rank, and whether it is text
        self._described = np.zeros(0)
        self._is_peer = np.zeros(0, bool)
        self._neighbors: dict[Endpoint, Endpoint] = {}  # where device and port come in separate series

    @property
    def has_numbers(self) -> bool:
        return bool((self._series != _NOT_A_NUMBER).any())

    def number_cell(self, place: Endpoint, column: Column, rank: int, part: str) -> int:
        series = self._assembler.series(*place, column, rank, part)
        cell = self._cell(series, place.device)
        self._series[cell], self._is_counter[cell] = series, is_counter(column.name)
        if is_counter(column.name) and column.name not in _BULK:
            self._ceiling[cell] = _EXACT_BELOW
        self._is_unlit[cell] = "_power_dbm" in column.name and self.time[cell] == -np.inf
        return cell

    def text_cell(self, place: Endpoint, name: str, text: str | Endpoint) -> tuple[int, int]:
        """The cell, and the value that stands for the text."""
        self._assembler.describe_port(*place)
        cell = self._cell((place, name), place.device)
        self._text_cells[cell], self._is_peer[cell] = (place, name), name == PEER or name.startswith("neighbor_")
        return cell, self._position(text)

    def setting_cell(self, place: Endpoint, name: str, rank: int, text: str | None) -> tuple[int, float]:
        """The same. Without a text, the sample is the setting."""
        cell = self._cell((place, name, rank), place.device)
        self._setting_cells[cell], self.is_setting[cell] = (place, name, rank, text is not None), True
        return cell, np.nan if text is None else self._position(text)

    def time_cell(self, device: str, name: str) -> int:
        """Only the times of its samples matter."""
        return self._cell((device, name), device)

    def _position(self, text: str | Endpoint) -> int:
        if text not in self._positions:
            self._positions[text] = len(self._texts)
            self._texts.append(text)
        return self._positions[text]

    def is_news(self, cells: Ints, values: Floats, times: Floats) -> Bools:
        """False for what is no reading, and for samples that overlapping queries give again."""
        return (times > self.time[cells]) & (np.abs(values) < self._ceiling[cells])

    def hold(self, cells: Ints, values: Floats, times: Floats) -> None:
        is_alone = np.bincount(cells)[cells] == 1
        self._undisputed[cells[is_alone]] = values[is_alone]
        if not is_alone.all():
            # A value that is a label lingers in its old series for a while, beside the new one. The change counts.
            is_change = values != self._undisputed[cells]
            order = np.lexsort((np.where(self._is_counter[cells], values, is_change), times, cells))
            last = order[np.append(np.diff(cells[order]) != 0, True)]
            cells, values, times = cells[last], values[last], times[last]
        before, since = self._value[cells], times - self.time[cells]
        is_unsure = (
            (values == 0) & np.signbit(values) & self._is_counter[cells] & (before > 0) & (since < _ABSENT_FOR_S)
        )
        if not (is_taken := (since > 0) & ~is_unsure & ~(self._is_unlit[cells] & (values <= NO_LIGHT_DBM))).all():
            cells, values, times, before = cells[is_taken], values[is_taken], times[is_taken], before[is_taken]
        is_rounded_down = self._is_counter[cells] & (values < before) & (values > before * (1 - _ROUNDING))
        self._value[cells] = np.where(is_rounded_down, before, values)
        self.time[cells], self._is_held[cells], self._is_unlit[cells] = times, True, False

    def release(self, is_due: Bools) -> None:
        """Pass on what is held of the devices that are due, by their number."""
        cells = np.flatnonzero(self._is_held)
        cells = cells[is_due[self.device[cells]]]
        self._is_held[cells] = False
        is_text = self._series[cells] == _NOT_A_NUMBER
        texts, numbers = cells[is_text], cells[~is_text]
        for cell in texts[self._value[texts] != self._described[texts]].tolist():
            value = self._described[cell] = self._value[cell]
            if cell in self._text_cells:
                self._describe(*self._text_cells[cell], self._texts[int(value)])
            elif cell in self._setting_cells:
                place, name, rank, is_text = self._setting_cells[cell]
                self._stated.state(place, name, str(self._texts[int(value)]) if is_text else f"{value:.15g}", rank)
        self._assembler.put(self._series[numbers], self._value[numbers], self.time[numbers])

    def values(self, cells: Ints) -> Floats:
        return self._value[cells]

    def put_instead(self, cell: int, value: float, time: float) -> None:
        """After `release`: what the cell's samples, or the lack of them, really mean."""
        self._assembler.put_one(int(self._series[cell]), value, time)

    def forget_peers(self, now: float) -> None:
        """A cable that no label has named for long may have been moved."""
        is_gone = self._is_peer & (self._described >= 0) & (self.time < now - _FORGET_PEER_AFTER_S)
        self._described[is_gone] = np.nan
        for cell in np.flatnonzero(is_gone).tolist():
            self._neighbors.pop(place := self._text_cells[cell][0], None)
            self._assembler.describe_port(*place, neighbor=None)

    def _describe(self, place: Endpoint, name: str, text: str | Endpoint) -> None:
        if isinstance(text, str) and name.startswith("neighbor_"):
            half = {name.removeprefix("neighbor_"): text}
            self._neighbors[place] = text = self._neighbors.get(place, Endpoint("", ""))._replace(**half)
        if isinstance(text, str):
            self._assembler.describe_port(*place, **{name: text})
        elif all(text):
            self._assembler.describe_port(*place, neighbor=text)

    def _cell(self, key: Hashable, device: str) -> int:
        if (cell := self._numbers.get(key)) is not None:
            return cell
        cell = self._numbers[key] = len(self._numbers)
        if cell >= len(self.device):
            self._grow(cell + cell // 4 + 64)
        if device not in self._device_numbers:
            self._device_numbers[device] = len(self.devices)
            self.devices.append(device)
        self.device[cell] = self._device_numbers[device]
        return cell

    def _grow(self, size: int) -> None:
        self.device, self.time = grown(self.device, size, 0), grown(self.time, size, -np.inf)
        self.is_setting, self._is_unlit = grown(self.is_setting, size, False), grown(self._is_unlit, size, False)
        self._series, self._ceiling = grown(self._series, size, _NOT_A_NUMBER), grown(self._ceiling, size, np.inf)
        self._value, self._undisputed = grown(self._value, size, np.nan), grown(self._undisputed, size, np.nan)
        self._is_counter, self._is_held = grown(self._is_counter, size, False), grown(self._is_held, size, False)
        self._described, self._is_peer = grown(self._described, size, np.nan), grown(self._is_peer, size, False)
