"""Steps and detectors are skipped while they have no input. They must take it up when it comes, and go on after it."""

from collector.engine import Engine
from collector.model.samples import Column, Declaration, Port, Report

START = 1_800_000_000.0


class Transponder:
    """One port with no plan, which declares whatever it is given."""

    def __init__(self):
        self.engine, self.now, self.alerts = Engine(), START, {}

    def run(self, seconds, **values):
        declaration = Declaration("mux", (Port("1"),), tuple(map(Column, values)))
        for _ in range(seconds // 10):
            self.now += 10
            changed = self.engine.step([Report.from_values(declaration, self.now, [values])], self.now)
            self.alerts |= {alert.id: alert for alert in changed}
        return [alert.kind for alert in self.alerts.values() if alert.resolved_at is None]


def test_a_link_state_that_comes_late_is_followed():
    mux = Transponder()
    assert mux.run(100, pre_fec_ber=1e-9) == []
    assert mux.run(100, oper_up=1) == []
    assert mux.run(100, oper_up=0) == ["link_down"]


def test_a_temperature_that_comes_late_is_judged_and_its_loss_is_no_recovery():
    mux = Transponder()
    assert mux.run(100, pre_fec_ber=1e-9) == []
    assert mux.run(100, pre_fec_ber=1e-9, module_temp_c=80) == ["overheating"]
    assert mux.run(900, pre_fec_ber=1e-9) == ["overheating"]
    assert mux.run(900, pre_fec_ber=1e-9, module_temp_c=40) == []


def test_a_speed_that_comes_late_is_judged():
    mux = Transponder()
    assert mux.run(100, pre_fec_ber=1e-9) == []
    assert mux.run(100, speed_gbps=400) == []
    assert mux.run(100, speed_gbps=200) == ["speed_mismatch"]


def test_limits_follow_a_change_of_code():
    mux = Transponder()
    assert mux.run(100, pre_fec_ber=8e-6, fec=544) == []
    assert mux.run(100, pre_fec_ber=8e-6, fec=528) == ["bad_link"]
