import pytest

from tests.rig import Rig


@pytest.mark.parametrize(("seconds", "seen"), [(540, []), (720, ["link_down leaf0 swp11"])])
def test_a_far_end_that_says_up_and_gives_no_rates_is_waited_for_as_long_as_any_exporter_caches(seconds, seen):
    rig = Rig(interval=60, without=("rx_bytes", "tx_bytes")).run(300)
    rig.set("leaf0 swp11", oper_up=0)
    assert rig.run(seconds).seen == seen
