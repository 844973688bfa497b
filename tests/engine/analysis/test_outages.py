import pytest

from tests.rig import Rig, at


@pytest.mark.parametrize(
    ("without", "seconds", "alerts"), [((), 540, 0), ((), 720, 1), (("rx_bytes", "tx_bytes"), 180, 1)]
)
def test_a_far_end_that_says_up_and_gives_no_rate_is_waited_for_as_long_as_exporters_cache(without, seconds, alerts):
    rig = Rig(interval=60, without=without)
    rig.rates[at("spine0 swp1")].pop("rx_bytes", None)
    rig.run(300).set("leaf0 swp11", oper_up=0)
    assert rig.run(seconds).seen == ["link_down leaf0 swp11"][:alerts]
