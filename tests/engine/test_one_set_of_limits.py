"""The detectors and `inspect` draw each line at the same place."""

import pytest

from collector.sources.common.readings import PortReading
from tests.rig import Rig, warm
from tests.sources.hosts.machines import only, verdict_of

PORT = "leaf0 swp1"
NO_COUNTERS = ("fec_corrected_bits", "fec_uncorrectable_codewords", "crc_errors")
MLXLINK = """Operational Info
State : Active
Physical state : LinkUp
Speed : {speed}G
FEC : {code}

Physical Counters and BER Info
Raw Physical BER : {ber:.0E}
"""


@pytest.mark.parametrize(
    ("speed", "code", "name", "ber", "is_bad"),
    [
        (25, 0, "No FEC", 1e-8, True),
        (25, 0, "No FEC", 2e-12, True),
        (25, 0, "No FEC", 1e-13, False),
        (25, 528, "Standard RS-FEC - RS(528,514)", 1e-8, False),
        (100, 528, "Standard RS-FEC - RS(528,514)", 8e-6, True),
        (400, 544, "Standard_RS-FEC - (544,514)", 1e-6, False),
    ],
)
def test_a_ber_is_bad_by_the_links_own_code(speed, code, name, ber, is_bad):
    rig = Rig(plan=False, without=NO_COUNTERS, extra={"fec": code, "speed_gbps": speed, "pre_fec_ber": 0})
    rig.set(PORT, pre_fec_ber=ber)
    assert rig.run(60).seen == [f"bad_link {PORT}"] * is_bad
    assert verdict_of(only(MLXLINK.format(speed=speed, code=name, ber=ber)))[0] == ("bad" if is_bad else "ok")


@pytest.mark.parametrize(("without", "severity"), [(NO_COUNTERS, "critical"), (NO_COUNTERS[:2], "warning")])
def test_errors_without_fec_cost_frames_unless_the_port_counts_that_none_is_lost(without, severity):
    rig = Rig(plan=False, without=without, extra={"fec": 0, "speed_gbps": 25, "pre_fec_ber": 0})
    rig.set(PORT, pre_fec_ber=1e-8)
    assert rig.run(60).only.severity == severity
    assert rig.only.summary.startswith(f"{PORT} has a BER of 1.0e-08 and no FEC")
    rig.heal()
    assert rig.run(600).only.state == "resolved"


@pytest.mark.parametrize("link", [{"speed_gbps": 40}, {"speed_gbps": 400, "fec": 0}])
def test_a_port_that_corrects_errors_has_fec_whatever_its_speed_or_settings_say(link):
    rig = warm(plan=False, extra=link | {"rx_bytes": 1e9, "tx_bytes": 1e9})
    assert rig.run(180).seen == []
    rig.ber(PORT, 1e-4)
    assert rig.run(60).seen == [f"bad_link {PORT}"]


def test_inspect_too_takes_corrections_for_fec():
    values = {"oper_up": 1, "speed_gbps": 40, "fec_corrected_bits": 1000, "fec_received_bits": 10**12}
    assert verdict_of(PortReading(values=values))[0] == "ok"


@pytest.mark.parametrize(
    ("ratio", "link", "alerts"), [(0.25, {}, 1), (0.1, {}, 0), (0.25, {"infiniband": 1, "link_retry": 1}, 0)]
)
def test_a_histogram_that_raises_a_warning_is_suspect(ratio, link, alerts):
    rates = {"fec_bin_0": 7.8e7} | {f"fec_bin_{bad}": 100 * ratio ** (bad - 1) for bad in range(1, 16)}
    rig = warm(interval=30, extra=dict.fromkeys(rates, 0) | {"fec_bin_0": 7.8e7} | link)
    rig.set(PORT, **rates)
    assert rig.run(600).seen == [f"link_degrading {PORT}"] * alerts
    totals = {name: int(rate * 600) for name, rate in rates.items()}
    reading = PortReading(values={"oper_up": 1, "speed_gbps": 400, "fec": 544} | link | totals)
    assert verdict_of(reading)[0] == ("suspect" if alerts else "ok")


@pytest.mark.parametrize(("own_limit", "temp", "is_hot"), [(0, 50, False), (0, 71, True), (80, 75, False)])
def test_a_module_is_hot_by_its_own_limit_if_it_has_one(own_limit, temp, is_hot):
    rig = Rig(extra={"module_temp_high_c": own_limit})
    rig.set(PORT, module_temp_c=temp)
    assert rig.run(60).seen == [f"overheating {PORT}"] * is_hot
    reading = PortReading(values={"oper_up": 1, "module_temp_c": temp, "module_temp_high_c": own_limit})
    assert verdict_of(reading)[0] == ("bad" if is_hot else "ok")
