import numpy as np

from collector.engine.ports.stage import PortStage
from collector.model.samples import Column, Declaration, Port, Report
from collector.model.updates import SIGNAL

DECLARATION = Declaration("leaf", (Port("swp1"),), (Column("oper_up"), Column("module_temp_c")), 10)
WHOLE = {"oper_up": 1, "module_temp_c": 50}


def known(readings, signal="oper_up"):
    stage = PortStage([])
    reports = [Report.from_values(DECLARATION, 1.8e9 + 10 * step, [each]) for step, each in enumerate(readings)]
    updates = [update for report in reports for update in stage.step([report], report.time)]
    return [int(not np.isnan(update.summary[SIGNAL[signal], 0])) for update in updates]


def test_a_port_that_gives_no_value_for_the_silence_limit_is_unknown_until_it_gives_any():
    readings = [WHOLE, {}, {}, {}, {}, {}, {"module_temp_c": 51}]
    assert known(readings) == known(readings, "module_temp_c") == [1, 1, 1, 1, 0, 0, 1]


def test_a_state_that_was_sent_once_stands_while_other_values_come():
    assert all(known([WHOLE] + [{"module_temp_c": 50}] * 10))


def test_a_port_that_is_read_less_often_than_its_device_stays_known():
    assert all(known(([WHOLE] + [{}] * 5) * 3)[6:])
