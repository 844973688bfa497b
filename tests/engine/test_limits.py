import numpy as np
import pytest

from collector.engine.limits import link_limits
from collector.model.catalogue import Fec, Medium


@pytest.mark.parametrize(
    ("code", "speed", "link", "raw", "effective", "symbol"),
    [
        (Fec.RS544, 400, {}, 3e-5, 1e-13, 1e-13),
        (Fec.RS528, 100, {}, 6.25e-6, 1e-12, 1e-12),
        (Fec.RS272, 400, {"infiniband": 1, "link_retry": 1, "medium": Medium.OPTICAL}, 1e-5, 1e-11, 1e-14),
        (Fec.RS544, 400, {"infiniband": 1}, 1e-5, 1e-11, 1e-14),
        (Fec.RS544, 400, {"infiniband": 1, "link_retry": 0, "medium": Medium.COPPER}, 4e-6, 1e-13, 1e-13),
        (Fec.RS544, 200, {"infiniband": 1, "lanes": 2}, 1e-5, 1e-11, 1e-14),
        (Fec.RS271, 200, {"infiniband": 1, "link_retry": 1, "medium": Medium.COPPER}, 1e-5, 1e-13, 1e-13),
        (Fec.RS271, 100, {"infiniband": 1}, 4e-6, 1e-13, 1e-13),
    ],
)
def test_limits_go_by_the_kind_of_link_and_leave_a_steady_1e_6_healthy(code, speed, link, raw, effective, symbol):
    limits = link_limits(code, speed, **link)
    np.testing.assert_allclose([each.bad for each in limits[:3]], [raw, effective, symbol])
    assert 2e-6 <= limits.raw.suspect < limits.raw.bad


def test_limits_are_the_same_for_arrays():
    limits = link_limits(np.array([544.0, 272.0]), np.array([400.0, 400.0]), infiniband=np.array([np.nan, 1]))
    assert (limits.raw.bad.tolist(), limits.retries.tolist()) == ([3e-5, 1e-5], [False, True])
