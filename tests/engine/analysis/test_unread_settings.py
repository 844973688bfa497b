import pytest

from collector.engine.analysis.unread_settings import lacking_by_setting
from tests.setting_fleet import Judged, adapters


@pytest.mark.parametrize(
    ("device", "stated", "named"),
    [
        ("gpu0", {}, {"ecn", "fec_mode", "traffic_class", "dscp_map"}),
        ("gpu0", {"ecn": "0-7:1", "fec_mode": "rs", "rdma_cm_traffic_class": "106", "trust": "pcp"}, set()),
        ("gpu0", {"link_layer": "infiniband"}, set()),
        ("leaf0", {}, {"ecn_dscps", "fec_mode", "dscp_map"}),
    ],
)
def test_what_roce_depends_on_is_missed_where_it_was_not_read(device, stated, named):
    lacking = lacking_by_setting(Judged({device: adapters(**stated)}).scene)
    assert lacking.keys() & {"ecn", "ecn_dscps", "fec_mode", "traffic_class", "dscp_map"} == named
