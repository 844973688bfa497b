import pytest

from tests.rig import Rig


@pytest.mark.parametrize(("width", "alerts"), [((8, True), 1), ((), 1), ((64, False), 0)])
def test_a_counter_that_rests_at_its_top_is_reported_unless_it_is_known_to_be_wider(width, alerts):
    rig = Rig()
    rig.widths["link_downs"] = width
    rig.bump("gpu0 mlx5_0", link_downs=255)
    assert rig.run(100).seen == ["counter_saturated gpu0 mlx5_0"] * alerts


def test_a_saturated_counter_does_not_resolve_the_alert_that_it_raised():
    rig = Rig(without=["fec_uncorrectable_codewords"])
    rig.widths["crc_errors"] = (16, True)
    rig.set("leaf0 swp1", crc_errors=100)
    bad_link = rig.run(100).only
    rig.heal()
    rig.totals["leaf0", "swp1"]["crc_errors"] = 65_535
    rig.run(900)
    assert (rig.alerts[bad_link.id].state, rig.alerts[bad_link.id].stale) == ("firing", True)
    rig.totals["leaf0", "swp1"]["crc_errors"] = 0
    assert {alert.state for alert in rig.run(400).alerts.values()} == {"resolved"}


def test_saturated_counters_all_over_the_fabric_are_one_chore():
    rig = Rig()
    for host in range(4):
        rig.bump(f"gpu{host} mlx5_0", link_downs=255)
    assert rig.run(100).seen == ["counter_saturated gpu0 mlx5_0"]
    assert len(rig.only.affected) == 3
