"""The output of `ethtool -S` and `ethtool --show-fec`."""

import re

from collector.model.catalogue import LANES, PRIORITIES, Fec
from collector.parsing.counters import parse_counter
from collector.sources.hosts.reading import Reading, blocks, items, labelled, members


def _by_priority(pattern: str, name: str) -> dict[str, str]:
    return {pattern.format(way=way, p=p): name.format(way=way, p=p) for way in ("rx", "tx") for p in PRIORITIES}


# Where two give one name, the later counts: the wire's counters over the driver's, which miss RDMA.
_STATISTICS = {
    # Most drivers
    **{name: name for name in ("rx_bytes", "tx_bytes", "rx_packets", "tx_packets")},
    "rx_crc_errors": "crc_errors",
    # bnxt_en. Its rx_bits is eight times rx_bytes, not the line's bits, so it would inflate an idle link's BER.
    "rx_total_frames": "rx_packets",
    "tx_total_frames": "tx_packets",
    "rx_fcs_err_frames": "crc_errors",
    "rx_stat_discard": "rx_discards",
    "tx_stat_discard": "tx_discards",
    "link_down_events": "link_downs",
    "rx_pcs_symbol_err": "symbol_errors",
    "rx_corrected_bits": "fec_corrected_bits",
    "rx_fec_corrected_blocks": "fec_corrected_codewords",
    "rx_fec_uncorrectable_blocks": "fec_uncorrectable_codewords",
    **_by_priority("{way}_pfc_ena_frames_pri{p}", "pfc_{way}_frames_p{p}"),
    **_by_priority("pfc_pri{p}_{way}_duration_us", "pfc_{way}_pause_us_p{p}"),
    # mlx5
    **{f"{name}_phy": name for name in ("rx_bytes", "tx_bytes", "rx_packets", "tx_packets")},
    "rx_discards_phy": "rx_discards",
    "tx_discards_phy": "tx_discards",
    "rx_crc_errors_phy": "crc_errors",
    "link_down_events_phy": "link_downs",
    "rx_bits_phy": "fec_received_bits",
    "rx_symbol_err_phy": "symbol_errors",
    "rx_pcs_symbol_err_phy": "symbol_errors",
    "rx_corrected_bits_phy": "fec_corrected_bits",
    "tx_pause_storm_error_events": "pfc_watchdog_events",
    **{f"rx_err_lane_{lane}_phy": f"fec_corrected_bits_lane{lane}" for lane in LANES},
    **{f"rx_prio{p}_discards": f"rx_discards_p{p}" for p in PRIORITIES},
    **_by_priority("{way}_prio{p}_pause", "pfc_{way}_frames_p{p}"),
    **_by_priority("{way}_prio{p}_pause_duration", "pfc_{way}_pause_us_p{p}"),
}
# Thousands of lines count by queue, as `rx12_bytes` or `[12]: rx_discards`; this passes over them.
_PORT_STATISTIC = re.compile(r"\n[ \t]*+([a-z]++_\w++)[ \t]*+:[ \t]*+(\S++)")
_FEC_STATISTICS = {
    "corrected_blocks": "fec_corrected_codewords",
    "uncorrectable_blocks": "fec_uncorrectable_codewords",
    "corrected_bits": "fec_corrected_bits",
}
_FEC_BIN = re.compile(r"fec_[a-z]+_err_([0-9]{1,2})(?:_to_([0-9]{1,2}))?")


def read_statistics(text: str) -> list[Reading]:
    readings = []
    for block in text.lower().split("nic statistics:"):
        reading, found = Reading(), dict(_PORT_STATISTIC.findall("\n" + block))
        for theirs, ours in _STATISTICS.items():
            if theirs in found:
                # mlx5 keeps link_down_events_phy in 32 bits, and plain names may be of any driver.
                is_wide = theirs != ours and ours not in ("link_downs", "pfc_watchdog_events")
                reading.count(ours, parse_counter(found[theirs]), 64 if is_wide else 0)
        if reading.values:
            readings.append(reading)
    return readings


def read_fec(text: str) -> list[Reading]:
    readings = []
    for block in blocks(text, "FEC parameters for "):
        fields, total = labelled(block), ""
        if not any(label.startswith(("active fec encoding", "uncorrectable_blocks")) for label in fields):
            continue
        port = re.match(r"(?i)\s*FEC parameters for (\S+):", block)
        reading = Reading(port[1] if port else "")
        _set_code(reading, fields.get("active fec encoding") or fields.get("active fec encodings", ""))
        for line in block.lower().splitlines():
            label, _, value = (part.strip() for part in line.partition(":"))
            count = parse_counter(value.partition(" ")[0])
            if label in _FEC_STATISTICS:
                reading.count(total := _FEC_STATISTICS[label], count, 64)
            elif label.startswith("lane ") and total == "fec_corrected_bits":
                reading.count(f"{total}_lane{label[5:]}", count, 64)
            elif found := _FEC_BIN.fullmatch(label):
                reading.count_bin(int(found[1]), int(found[2] or found[1]), count)
        readings.append(reading)
    return readings


def read_fec_json(document: object) -> list[Reading]:
    readings = []
    for entry in map(members, items(document)):
        if "ifname" not in entry or not entry.keys() & {"active", "statistics"}:
            continue
        reading, statistics = Reading(str(entry["ifname"])), members(entry.get("statistics"))
        _set_code(reading, " ".join(map(str, items(entry.get("active")))))
        for theirs, ours in _FEC_STATISTICS.items():
            reading.count(ours, parse_counter(members(statistics.get(theirs)).get("total")), 64)
        for lane, count in enumerate(items(members(statistics.get("corrected_bits")).get("lanes"))):
            reading.count(f"fec_corrected_bits_lane{lane}", parse_counter(count), 64)
        for found in map(members, items(statistics.get("hist"))):
            low, high = parse_counter(found.get("bin_low")), parse_counter(found.get("bin_high"))
            if low is not None and high is not None:
                reading.count_bin(low, high, parse_counter(found.get("total")))
        readings.append(reading)
    return readings


def _set_code(reading: Reading, active: str) -> None:
    """`RS` does not say which code. The speed does."""
    if active.lower() in ("off", "none"):
        reading.values["fec"] = Fec.NONE.value
