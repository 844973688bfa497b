"""The output of `ethtool -S`, `ethtool --show-fec` and plain `ethtool`."""

import re

from collector.model.catalogue import LANES, PRIORITIES, Fec
from collector.parsing.counters import parse_counter
from collector.sources.common.readings import PortReading, blocks, items, labelled, members, real


def _by_priority(pattern: str, name: str) -> dict[str, str]:
    return {pattern.format(way=way, p=p): name.format(way=way, p=p) for way in ("rx", "tx") for p in PRIORITIES}


# Where two give one name, the later counts: the wire's counters over the driver's, which miss RDMA.
_STATISTICS = {
    # Most drivers
    **{name: name for name in ("rx_bytes", "tx_bytes", "rx_packets", "tx_packets")},
    "rx_crc_errors": "crc_errors",
    # tg3
    "rx_octets": "rx_bytes",
    "tx_octets": "tx_bytes",
    "rx_fcs_errors": "crc_errors",
    # ice
    "rx_bytes.nic": "rx_bytes",
    "tx_bytes.nic": "tx_bytes",
    "rx_crc_errors.nic": "crc_errors",
    "rx_dropped.nic": "rx_discards",
    "link_xoff_rx.nic": "pause_rx_frames",
    "link_xoff_tx.nic": "pause_tx_frames",
    **_by_priority("{way}_priority_{p}_xoff.nic", "pfc_{way}_frames_p{p}"),
    # ionic
    "octets_rx_ok": "rx_bytes",
    "octets_tx_ok": "tx_bytes",
    "frames_rx_ok": "rx_packets",
    "frames_tx_ok": "tx_packets",
    "frames_rx_bad_fcs": "crc_errors",
    "frames_rx_dropped": "rx_discards",
    "frames_rx_pause": "pause_rx_frames",
    "frames_tx_pause": "pause_tx_frames",
    "rx_pause_1us_count": "pause_rx_us",
    **_by_priority("{way}_pripause_{p}_1us_count", "pfc_{way}_pause_us_p{p}"),
    # bnxt_en. Its rx_bits is eight times rx_bytes, not the line's bits, so it would inflate an idle link's BER.
    "rx_total_frames": "rx_packets",
    "tx_total_frames": "tx_packets",
    "rx_fcs_err_frames": "crc_errors",
    "rx_pause_frames": "pause_rx_frames",
    "tx_pause_frames": "pause_tx_frames",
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
    **{f"{way}_global_pause": f"pause_{way}_frames" for way in ("rx", "tx")},
    **{f"{way}_global_pause_duration": f"pause_{way}_us" for way in ("rx", "tx")},
    **{f"rx_err_lane_{lane}_phy": f"fec_corrected_bits_lane{lane}" for lane in LANES},
    **{f"rx_prio{p}_discards": f"rx_discards_p{p}" for p in PRIORITIES},
    **_by_priority("{way}_prio{p}_pause", "pfc_{way}_frames_p{p}"),
    **_by_priority("{way}_prio{p}_pause_duration", "pfc_{way}_pause_us_p{p}"),
}
# ice counts the wire's packets only by kind.
_SUMS = {f"{way}_packets": [f"{way}_{kind}cast.nic" for kind in ("uni", "multi", "broad")] for way in ("rx", "tx")}
# mlx5 counts a priority's packets that found no room in the port's buffer, and apart from them, in the host's.
_OF_THE_HOSTS_BUFFER = {f"rx_prio{p}_buf_discard": f"rx_discards_p{p}" for p in PRIORITIES}
_MODULE_EVENTS = ("module_high_temp", "module_bus_stuck", "module_bad_shorted")
# Thousands of lines count by queue, as `rx12_bytes` or `[12]: rx_discards`; this passes over them.
_PORT_STATISTIC = re.compile(r"\n[ \t]*+([a-z]++_[\w.]++)[ \t]*+:[ \t]*+(\S++)")
# For the counters of any other driver: names that mean damage on the wire, that mean some error, and neither.
_ANY_STATISTIC = re.compile(r"(?m)^[ \t]*+([a-z][\w. -]{0,63}+):[ \t]*+([^\n#]*+)")
_DAMAGE = re.compile(r"crc|fcs|symbol|uncorr|align|jabber|illegal|code_?viol")
_SOME_ERROR = re.compile(r"err(?!upt)|bad|fragments")
_NOT_OF_THE_LINK = re.compile(
    r"[rt]xq?[_-]?[0-9]|queue|csum|checksum|alloc|xdp|xsk|arfs|tls|ipsec|dma|stomp|oversize|length|len_err|pci"
)
_FEC_STATISTICS = {
    "corrected_blocks": "fec_corrected_codewords",
    "uncorrectable_blocks": "fec_uncorrectable_codewords",
    "corrected_bits": "fec_corrected_bits",
}
_FEC_BIN = re.compile(r"fec_[a-z]+_err_([0-9]{1,2})(?:_to_([0-9]{1,2}))?")


def read_statistics(text: str) -> list[PortReading]:
    """Of one port, and only what the catalogue has."""
    reading = _known_statistics(dict(_PORT_STATISTIC.findall("\n" + text.lower())))
    return [reading] if reading.values else []


def read_saved_statistics(text: str) -> list[PortReading]:
    """Of any number of ports and any driver. An error counter that is not understood never counts as clean."""
    readings = []
    for position, block in enumerate(re.split(r"nic\s+statistics\s*:", text.lower())):
        has_heading = position > 0
        for found in _ports_in(block, has_heading):
            reading = _known_statistics(found)
            if reading.values or (has_heading and found):
                _judge_other_statistics(found, reading, has_heading)
                readings.append(reading)
    return readings


def _ports_in(block: str, has_heading: bool) -> list[dict[str, str]]:
    """Where grep has cut the headings, a counter that comes again is the next port's."""
    ports: list[dict[str, str]] = [{}]
    for label, value in _ANY_STATISTIC.findall(block):
        name = label.strip()
        if name in ports[-1] and name in _STATISTICS and not has_heading:
            ports.append({})
        ports[-1][name] = value
    return ports


def _known_statistics(found: dict[str, str]) -> PortReading:
    reading = PortReading()
    for theirs, ours in _STATISTICS.items():
        if theirs in found:
            # mlx5 keeps link_down_events_phy in 32 bits, and plain names may be of any driver.
            is_wide = theirs != ours and ours not in ("link_downs", "pfc_watchdog_events")
            reading.count(ours, reading.parsed(theirs, found[theirs]), 64 if is_wide else 0)
    for theirs, ours in _OF_THE_HOSTS_BUFFER.items():
        if theirs in found and (count := reading.parsed(theirs, found[theirs])) is not None:
            reading.count(ours, int(reading.values.get(ours, 0)) + count, 64)
    for ours, parts in _SUMS.items():
        counts = [reading.parsed(part, found.get(part)) for part in parts]
        if None not in counts:
            reading.count(ours, sum(filter(None, counts)), 64)
    return reading


def _judge_other_statistics(found: dict[str, str], reading: PortReading, has_heading: bool) -> None:
    others = [name for name in found if name not in _STATISTICS and not _NOT_OF_THE_LINK.search(name)]
    unexplained = []
    for name in others:
        # Labels with spaces are mostly another tool's, further down in the same text.
        if " " in name or name in _FEC_STATISTICS or _FEC_BIN.fullmatch(name):
            continue
        if _DAMAGE.search(name):
            if (count := reading.parsed(name, found[name])) is not None:
                reading.other_errors[name] = count
        elif _SOME_ERROR.search(name) and (count := reading.parsed(name, found[name])):
            unexplained.append(f"{name} {count:,}")
    if unexplained:
        reading.unread.append(f"errors of an unknown kind: {', '.join(unexplained[:8])}")
    has_errors = reading.other_errors or reading.values.keys() & {"crc_errors", "symbol_errors", "link_downs"}
    if has_heading and others and not has_errors:
        reading.unread.append("none of this driver's statistics is known to count the link's errors")
    for name in _MODULE_EVENTS:
        if (count := reading.parsed(name, found.get(name))) is not None:
            reading.other_errors[name] = count


def read_settings(text: str) -> list[PortReading]:
    readings = []
    for block in blocks(text, "Settings for "):
        if not (port := re.match(r"(?i)\s*Settings for (\S+):", block)):
            continue
        reading, fields = PortReading(port[1]), labelled(block.lower())
        if detected := fields.get("link detected"):
            reading.values["oper_up"] = int(detected.startswith("yes"))
        if reading.values.get("oper_up", 1) and (megabits := real(fields.get("speed", ""))):
            reading.values["speed_gbps"] = megabits / 1000
            if lanes := parse_counter(fields.get("lanes")):
                reading.values["lanes"] = lanes
        readings.append(reading)
    return readings


def read_fec(text: str) -> list[PortReading]:
    readings = []
    for block in blocks(text, "FEC parameters for "):
        fields, total = labelled(block), ""
        if not any(label.startswith(("active fec encoding", "uncorrectable_blocks")) for label in fields):
            continue
        port = re.match(r"(?i)\s*FEC parameters for (\S+):", block)
        reading = PortReading(port[1] if port else "")
        _set_code(reading, fields.get("active fec encoding") or fields.get("active fec encodings", ""))
        for line in block.lower().splitlines():
            label, _, value = (part.strip() for part in line.partition(":"))
            number = value.partition(" ")[0]
            if label in _FEC_STATISTICS:
                reading.count(total := _FEC_STATISTICS[label], reading.parsed(label, number), 64)
            elif label.startswith("lane ") and total == "fec_corrected_bits":
                reading.count(f"{total}_lane{label[5:]}", reading.parsed(label, number), 64)
            elif found := _FEC_BIN.fullmatch(label):
                reading.count_bin(int(found[1]), int(found[2] or found[1]), reading.parsed(label, number))
        readings.append(reading)
    return readings


def read_fec_json(document: object) -> list[PortReading]:
    readings = []
    for entry in map(members, items(document)):
        if "ifname" not in entry or not entry.keys() & {"active", "statistics"}:
            continue
        reading, statistics = PortReading(str(entry["ifname"])), members(entry.get("statistics"))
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


def _set_code(reading: PortReading, active: str) -> None:
    """`RS` does not say which code. The speed does."""
    if active.lower() in ("off", "none"):
        reading.values["fec"] = Fec.NONE.value
    elif active.lower() == "llrs":
        reading.values["fec"] = Fec.RS272.value
    elif active.lower() == "baser":
        reading.other_code = "BaseR"
