import pytest

from tests.rig import LINE_BYTES, Rig, warm

SLOW = {"speed_gbps": 200, "rx_bytes": LINE_BYTES / 10, "tx_bytes": LINE_BYTES / 10}


def test_a_link_slower_than_its_plan_is_one_alert():
    rig = Rig()
    rig.both("leaf0 swp11", **SLOW)
    assert rig.run(60).seen == ["speed_mismatch leaf0 swp11"]
    assert rig.only.evidence == {"speed_gbps": 200, "expected_gbps": 400}


@pytest.mark.parametrize(("reconfigured", "alerts"), [(False, 1), (True, 0)])
def test_without_a_plan_its_own_past_counts_unless_an_operator_changed_it(reconfigured, alerts):
    rig = warm(plan=False, neighbors=True)
    rig.both("leaf0 swp11", admin_up=1 - reconfigured, oper_up=0)
    rig.run(10).both("leaf0 swp11", admin_up=1, oper_up=1, **SLOW)
    assert len(rig.run(60).seen) == alerts
