"""The detectors, `inspect` and `report` draw each line at the same place."""

import random
import subprocess
import sys

import pytest

from collector.engine import Engine
from collector.engine.analysis.fault import Grade
from collector.engine.detectors.registry import build_detectors
from collector.engine.ports import fec
from collector.engine.snapshot import examine
from collector.model.catalogue import Fec, Medium, is_counter
from collector.model.samples import Column, Declaration, Port, Report
from collector.service.config import Config
from collector.sources.common.readings import PortReading
from tests.harness import Collector
from tests.rig import START, Rig, warm
from tests.sources.hosts.machines import only, verdict_of, verdicts_of

PORT = "leaf0 swp1"
NO_COUNTERS = ("fec_corrected_bits", "fec_uncorrectable_codewords", "crc_errors")
SAMPLES, INTERVAL_S = 12, 30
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


def test_the_raw_errors_of_a_link_without_fec_are_not_taken_for_corrections():
    def reading(sample):
        lanes = f"Raw Physical Errors Per Lane : {2578 * sample}\n"
        return only(MLXLINK.format(speed=25, code="No FEC", ber=1e-8) + lanes)

    engine = Engine()
    for sample in range(1, 7):
        values, now = reading(sample).values, START + 10 * sample
        declaration = Declaration("gpu0", (Port("eth0"),), tuple(map(Column, values)))
        engine.step([Report.from_values(declaration, now, [values])], now)
    assert [alert.kind for alert in engine.finish()] == ["bad_link"]
    assert verdict_of(reading(6))[0] == "bad"


@pytest.mark.parametrize(
    ("rises", "seconds", "verdict"),
    [
        ({"crc_errors": 9}, 300, "suspect"),
        ({"crc_errors": 10}, None, "bad"),
        ({"crc_errors": 99}, 86_400, "suspect"),
        ({"crc_errors": 100}, 86_400, "bad"),
        ({"link_downs": 2}, 300, "suspect"),
        ({"link_downs": 3}, 3600, "bad"),
        ({"nvlink_replays": 3000}, 300, "bad"),
        ({"nvlink_replays": 10**6}, None, "suspect"),
        ({"pfc_rx_pause_us_p3": 10**9}, None, "ok"),
    ],
)
def test_a_rise_is_bad_only_where_a_detector_says_so_and_a_total_never(rises, seconds, verdict):
    assert verdict_of(PortReading(values=rises, rises=rises, seconds_between=seconds))[0] == verdict
    assert verdict_of(PortReading(values=dict.fromkeys(rises, 10**9)))[0] != "bad"


@pytest.mark.parametrize("values", [{"pre_fec_ber": 1}, {"module_temp_c": 255}])
def test_a_reading_that_the_detectors_set_aside_is_not_ok(values):
    assert verdict_of(PortReading(values={"oper_up": 1} | values))[0] == "unknown"


@pytest.mark.parametrize(
    ("link", "verdict"),
    [({"fec": 544}, "ok"), ({}, "unknown"), ({"speed_gbps": 40}, "suspect"), ({"fec": 0}, "suspect")],
)
def test_a_saved_histogram_is_judged_by_the_code_that_made_it(link, verdict):
    assert (
        verdict_of(PortReading(values=link | {"fec_bin_0": 10**12, "fec_bin_1": 10**6, "fec_bin_5": 1}))[0] == verdict
    )


def test_a_ber_far_above_that_of_like_ports_is_suspect():
    readings = [PortReading(values={"speed_gbps": 400, "pre_fec_ber": ber}) for ber in [5e-6] + [1e-9] * 8]
    assert [verdict for verdict, _ in verdicts_of(readings)] == ["suspect"] + ["ok"] * 8
    assert verdict_of(readings[0])[0] == "ok"


def any_link(chance):
    speed, lanes = chance.choice([(25, 1), (100, 4), (100, 2), (200, 4), (200, 2), (400, 8), (400, 4), (800, 8)])
    link = {"admin_up": 1, "oper_up": 1, "speed_gbps": speed, "lanes": lanes, "fec": chance.choice(list(Fec))}
    link |= {"infiniband": chance.randrange(2), "medium": chance.choice(list(Medium)), "link_downs": 0}
    return link | chance.choice([{}, {"link_retry": 0}, {"link_retry": 1}])


def any_ber(chance, link):
    return 10 ** (chance.uniform(-7, -3.5) if link["fec"] else chance.uniform(-14.5, -11))


def any_condition(chance, link):
    """One thing that may be wrong with the link. A counter's value is its rise in each sample."""
    bits = float(fec.line_rate(link["speed_gbps"], link["fec"])) * INTERVAL_S
    light, way = chance.uniform(-12, 0), chance.choice(["rx", "tx"])
    conditions = [
        {"pre_fec_ber": any_ber(chance, link)},
        {"effective_ber": 10 ** chance.uniform(-15, -10), "symbol_errors": 0},
        {f"{way}_power_dbm": light, f"{way}_power_low_dbm": light + chance.uniform(-2, 2)},
        {"module_temp_c": chance.uniform(60, 90), "module_temp_high_c": chance.choice([0, 75, 80])},
        {chance.choice(["crc_errors", "symbol_errors", "fec_uncorrectable_codewords"]): chance.choice([0, 2, 900])},
    ]
    if link["fec"]:
        ratio, last = 10 ** chance.uniform(-3, -0.3), int(fec.correctable_symbols(link["fec"]))
        tail = {f"fec_bin_{bad}": round(30_000 * ratio ** (bad - 1)) for bad in range(1, last + 1)}
        conditions += [{"fec_corrected_bits": round(any_ber(chance, link) * bits)}]
        conditions += [tail | {"fec_bin_0": round(bits / float(fec.codeword_bits(link["fec"])))}]
    return chance.choice(conditions)


def read_at(link, sample):
    return {name: value * sample if is_counter(name) else value for name, value in link.items()}


def rounds(links, start):
    """Each link is a device of its own."""
    declarations = [
        Declaration(f"leaf{n}", (Port("swp1"),), tuple(map(Column, link)), INTERVAL_S) for n, link in enumerate(links)
    ]
    for sample in range(1, SAMPLES + 1):
        now, values = start + sample * INTERVAL_S, (read_at(link, sample) for link in links)
        yield [Report.from_values(each, now, [next(values)]) for each in declarations], now


def alerts_of(links, detectors=None):
    engine = Engine(Config.model_validate({"detectors": detectors or {}}).detectors)
    for reports, now in rounds(links, START):
        engine.step(reports, now)
    by_device = {alert.device: alert for alert in engine.finish()}
    return [by_device.get(f"leaf{n}") for n in range(len(links))]


def grade_of(alert):
    """A module's own limit makes a port bad, and a saved histogram is only a total."""
    if alert is None:
        return Grade.OK
    sign = alert.evidence.get("sign", "")
    is_warning = sign == "tail" or (alert.kind == "link_degrading" and not sign.endswith("light"))
    return Grade.SUSPECT if is_warning else Grade.BAD


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_the_engine_and_inspect_agree_on_any_link(seed):
    chance = random.Random(seed)
    links = [(link := any_link(chance)) | any_condition(chance, link) for _ in range(200)]
    readings = [
        PortReading(values=read_at(link, SAMPLES), seconds_between=(SAMPLES - 1) * INTERVAL_S) for link in links
    ]
    for reading, link in zip(readings, links, strict=True):
        reading.rises = {name: rise * (SAMPLES - 1) for name, rise in link.items() if is_counter(name)}
    proven = [Grade.OK] * len(links)
    for port, grade, *_ in examine(readings, [each.prove for each in build_detectors().values()])[1]:
        proven[port] = max(proven[port], grade)

    grades = list(map(grade_of, alerts_of(links)))
    assert all(grades.count(grade) >= 10 for grade in (Grade.OK, Grade.SUSPECT, Grade.BAD))
    for link, grade, proof, (verdict, _) in zip(links, grades, proven, verdicts_of(readings), strict=True):
        assert proof is grade, link
        # Totals and like ports may add a doubt, and no more.
        assert verdict in (grade.name.lower(), "suspect" if grade is Grade.OK else None), link


@pytest.mark.slow
@pytest.mark.parametrize("site", [{}, {"ber": 1e-4, "overrides": [{"speed_gbps": 400, "ber": 4e-6}]}])
def test_the_engine_and_report_agree_on_any_ber_also_by_a_sites_own_limits(tmp_path, site):
    chance = random.Random(0)
    links = [(link := any_link(chance)) | {"pre_fec_ber": any_ber(chance, link)} for _ in range(100)]
    alerts = alerts_of(links, {"bad_link": site})
    bad = {alert.device for alert in alerts if alert and alert.kind == "bad_link"}
    # With no alert to go by, the report judges by itself.
    off = {"bad_link": site | {"enabled": False}, "link_degrading": {"enabled": False}}
    with Collector(tmp_path, {"detectors": off}) as collector:
        for reports, now in rounds(links, collector.clock.now):
            collector.feed(reports, now)
        cables = collector.http.get("/api/v1/report", params={"preset": "nvidia"}).json()["cables"]
    assert {cable["device"] for cable in cables if cable["verdict"] == "fail"} == bad
    assert len(cables) == len(links) and 10 < len(bad) < 90


def test_inspect_loads_no_heavy_library(tmp_path):
    (saved := tmp_path / "saved.txt").write_text(MLXLINK.format(speed=25, code="No FEC", ber=1e-8))
    command = [sys.executable, "-X", "importtime", "-m", "collector", "inspect", saved]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "collector.engine.snapshot" in loaded and loaded.isdisjoint({"pandas", "pyarrow", "fastapi"})
