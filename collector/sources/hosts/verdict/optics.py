"""A module's light and temperature, against its own limits."""

from collector.engine.limits import UNDER_OTHER_LANES_DB, hottest_c
from collector.sources.common.readings import NO_LIGHT_DBM, PortReading
from collector.sources.hosts.verdict.findings import Findings, Verdict, by_lane


def check_optics(reading: PortReading) -> Findings:
    values = reading.values
    for way, word in (("rx", "receive"), ("tx", "transmit")):
        power, limit = values.get(f"{way}_power_dbm"), values.get(f"{way}_power_low_dbm")
        if power is None:
            continue
        lanes = by_lane(reading, f"{way}_power_dbm")
        level = f"{word} power" + (f" of lane {min(lanes, key=lanes.__getitem__)}" if lanes else "")
        if power <= NO_LIGHT_DBM:
            yield Verdict.BAD, f"no light: {level} is at the module's floor of {NO_LIGHT_DBM:g} dBm"
        elif limit is not None and power < limit:
            yield Verdict.BAD, f"{level} is {power:g} dBm, under the module's own limit of {limit:g} dBm"
        elif lanes and (gap := max(lanes.values()) - power) >= UNDER_OTHER_LANES_DB:
            yield Verdict.SUSPECT, f"{level} is {power:g} dBm, {gap:.1f} dB under the strongest lane"
        elif limit is not None:
            yield Verdict.OK, f"{level} is {power:g} dBm, {power - limit:.1f} dB above the module's own limit"
    hottest = float(hottest_c(values.get("module_temp_high_c", 0)))
    if values.get("module_temp_c", -273) >= hottest:
        yield Verdict.BAD, f"the module is at {values['module_temp_c']:g} C; its limit is {hottest:g} C"
