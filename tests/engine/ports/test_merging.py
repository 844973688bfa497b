"""Several sources for one device."""

from dataclasses import replace

from collector.engine import Engine
from collector.engine.ports.summary import TOTALS
from collector.model.facts import DeviceFacts
from collector.model.samples import Column, Declaration, Endpoint, Port, Report
from tests.harness import Collector
from tests.support import eventually
from tests.wire.streams import RawStream

START = 1_800_000_000
AGENT = Declaration("gpu1", (Port("mlx5_0", aliases=("0xa1/1",)),), (Column("oper_up"), Column("crc_errors")), 10)
SWEEP = Declaration(
    "GPU1.east.example",
    (Port("HCA-1", Endpoint("leaf1", "7"), aliases=("0xa1/1",)), Port("HCA-2")),
    (Column("crc_errors"), Column("symbol_errors")),
    30,
    source="sweep",
)


class Site:
    """Each source has totals of its own. `agent` and `sweep` give its ports' values at a time, or None."""

    def __init__(self):
        self.engine, self.now, self.alerts = Engine(), START, {}
        self.agent = lambda second: [{"oper_up": 1, "crc_errors": 5}]
        self.sweep = lambda second: [{"crc_errors": 9000, "symbol_errors": 0}] * 2

    def run(self, seconds):
        for self.now in range(self.now + 10, self.now + seconds + 1, 10):  # noqa: B020
            due = [(AGENT, self.agent, 0)] + [(SWEEP, self.sweep, -3)] * (self.now % 30 == 0)
            reports = [
                Report.from_values(declaration, self.now + lag, read(self.now - START))
                for declaration, read, lag in due
                if read
            ]
            self.alerts |= {alert.id: alert for alert in self.engine.step(reports, self.now)}
        return [(alert.kind, alert.device, alert.port) for alert in self.alerts.values()]

    @property
    def declaration(self):
        (reporter,) = self.engine.ports.devices.reporters.values()
        return reporter.declaration


def test_ports_join_by_alias_and_totals_that_differ_are_no_errors():
    site = Site()
    assert site.run(600) == []
    assert [port.name for port in site.declaration.ports] == ["mlx5_0", "HCA-2"]
    assert site.declaration.ports[0].neighbor == ("leaf1", "7")
    assert site.engine.ports.state.column(TOTALS["crc_errors"])[:2].tolist() == [0, 0]


def test_a_serial_from_either_source_goes_before_a_placeholder():
    site = Site()
    for source, serial in ((AGENT, "Unknown"), (SWEEP, "SN1"), (AGENT, "Unknown")):
        declaration = replace(source, ports=(source.ports[0]._replace(module_serial=serial),))
        site.now += 5
        site.engine.step([Report.from_values(declaration, site.now, [{"crc_errors": 0}])], site.now)
    assert site.declaration.ports[0].module_serial == "SN1"


def test_a_second_source_does_not_blind_the_first():
    site = Site()
    site.agent = lambda second: [{"oper_up": 1, "crc_errors": 5 * second}]
    assert site.run(120) == [("bad_link", "gpu1", "mlx5_0")]


def test_a_counter_that_only_the_slower_source_has_is_used():
    site = Site()
    site.sweep = lambda second: [{"crc_errors": 9000, "symbol_errors": second}, {"symbol_errors": 0}]
    assert site.run(300) == [("bad_link", "gpu1", "mlx5_0")]


def test_when_the_better_source_stops_the_other_takes_over_from_a_new_base():
    site = Site()
    site.run(120)
    site.agent = None
    silence = ("device_silent", "gpu1", None)  # until the slower source's next report
    assert site.run(300) == [silence] and site.declaration.interval_s == 30
    assert site.engine.diagnoser.alerts.firing == []
    assert site.engine.ports.state.column(TOTALS["crc_errors"])[0] == 0
    site.sweep = lambda second: [{"crc_errors": 9000 + second}, {}]
    assert site.run(300) == [silence, ("bad_link", "gpu1", "mlx5_0")]


def test_after_a_restart_the_ports_of_a_source_that_is_not_back_yet_stay():
    site, restarted = Site(), Site()
    site.run(120)
    (checkpoint,) = site.engine.ports.devices.checkpoints(["gpu1"])
    restarted.engine.restore(checkpoint)
    restarted.now, restarted.sweep = site.now, None
    assert restarted.run(20) == []
    assert [port.name for port in restarted.declaration.ports] == ["mlx5_0", "HCA-2"]


def test_a_sweep_streams_beside_the_devices_own_agent_but_not_beside_another_sweep(tmp_path):
    with (
        Collector(tmp_path) as collector,
        RawStream(collector.grpc_address, collector.clock) as agent,
        RawStream(collector.grpc_address, collector.clock) as sweep,
    ):
        registrations = collector.service.port_side.admission.registrations
        for stream, declaration in ((agent, AGENT), (sweep, SWEEP)):
            stream.declare(declaration)
            stream.report(Report.from_values(declaration, collector.clock(), [{}] * len(declaration.ports)), 1)
            eventually(lambda: registrations["gpu1"].sequence == 1)
        eventually(lambda: [each.sequence for each in registrations["gpu1"].streams] == [1, 1])
        for source, status in (("sweep", "ALREADY_EXISTS"), ("prometheus_1", "INVALID_ARGUMENT")):
            with RawStream(collector.grpc_address, collector.clock) as other:
                other.declare(replace(SWEEP, source=source), agent_id="another")
                assert other.finish()[0] == status


def test_each_source_adds_its_settings_and_the_better_one_counts():
    engine = Engine()
    stated = {
        AGENT: DeviceFacts({("mlx5_0", "sm_lid"): "1"}, ()),
        SWEEP: DeviceFacts({("HCA-1", "sm_lid"): "2", ("HCA-1", "sm_state"): "silent"}),
    }
    for now in range(START, START + 60, 10):
        reports = [Report.from_values(each, now, [{"crc_errors": 0}] * len(each.ports)) for each in stated]
        engine.step([replace(each, facts=stated[each.declaration]) for each in reports], now)
    fabric = engine.diagnoser.stage.fabric
    row = fabric.row("gpu1", "mlx5_0")
    assert (fabric.setting_text(row, "sm_lid"), fabric.setting_text(row, "sm_state")) == ("1", "silent")
    assert fabric.reads_log[fabric.owner[row]]
