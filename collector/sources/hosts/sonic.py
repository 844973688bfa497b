"""The tables of SONiC's `show interfaces counters`: plain, `errors`, `fec-stats` and `fec-histogram`."""

import re

from collector.engine.limits import FEWEST_SPARE_SYMBOLS
from collector.model.catalogue import FEC_BINS
from collector.sources.common.readings import PortReading, blocks, real

_COUNTERS = {
    "rx_ok": "rx_packets",
    "tx_ok": "tx_packets",
    "rx_err": "crc_errors",
    "rx_drp": "rx_discards",
    "tx_drp": "tx_discards",
    "fec_corr": "fec_corrected_codewords",
    "fec_uncorr": "fec_uncorrectable_codewords",
    "fec_symbol_err": "fec_corrected_symbols",  # before FEC, whatever its name suggests
    **{f"bin{size}": f"fec_bin_{size}" for size in FEC_BINS},
}
_BERS = {"fec_pre_ber": "pre_fec_ber", "fec_post_ber": "effective_ber"}
_STATES = {"u": {"admin_up": 1, "oper_up": 1}, "d": {"admin_up": 1, "oper_up": 0}, "x": {"admin_up": 0}}
# What would make two cells of one, as in `1.5 MB/s` and `7.8e-10 (89%)`.
_REMARK = re.compile(r"(?i)[ \t](?:[KMG]?B/s|\([^()]{0,40}\))")
_ROW = re.compile(r"(?i)(?:Eth|PortChannel)[\w/.-]{1,40}")
_HISTOGRAM_HEADING = r"Symbol\s+Errors\s+Per\s+Codeword"
_BIN = re.compile(r"(?im)^[ \t]*+BIN([0-9]{1,2}):?[ \t]++([^\n]*+)")


def read_tables(text: str) -> list[PortReading]:
    readings, header = [], list[str]()
    for line in text.splitlines():
        cells = _REMARK.sub("", line).replace("|", " ").split()
        if cells and cells[0].lower() == "iface":
            header = [cell.lower() for cell in cells]
        elif cells and _ROW.fullmatch(cells[0]) and (_COUNTERS.keys() | _BERS.keys()).intersection(header):
            readings.append(_read_row(header, cells))
    return readings


def read_histograms(text: str) -> list[PortReading]:
    readings = []
    for block in blocks(text, _HISTOGRAM_HEADING):
        if re.match(rf"(?i)\s*{_HISTOGRAM_HEADING}", block):
            reading = PortReading()
            for size, codewords in _BIN.findall(block):
                reading.count_bin(int(size), int(size), reading.parsed(f"BIN{size}", codewords))
            readings.append(reading)
    return readings


def _read_row(header: list[str], cells: list[str]) -> PortReading:
    reading = PortReading(cells[0])
    if len(cells) != len(header):
        reading.unread.append(f"its row has {len(cells)} cells under {len(header)} headings")
        return reading
    row = dict(zip(header, cells, strict=True))
    reading.values |= _STATES.get(row.get("state", "").lower(), {})
    for column, cell in row.items():
        if column in _COUNTERS:
            reading.count(_COUNTERS[column], reading.parsed(column.upper(), cell), 64)
        elif column in _BERS:
            reading.set_ber(_BERS[column], cell)
        elif column == "fec_max_t" and FEC_BINS[-1] - (real(cell) or 0) < FEWEST_SPARE_SYMBOLS:
            reading.warnings.append(f"little FEC margin: the worst codewords had {real(cell):g} bad symbols")
        elif "err" in column and (count := reading.parsed(column.upper(), cell)):
            reading.unread.append(f"errors of an unknown kind: {column.upper()[:40]} {count:,}")
    return reading
