import pytest

from collector.parsing import infiniband


@pytest.mark.parametrize(
    ("name", "code", "retries"),
    [
        ("MLNX_RS_271_257_PLR", 271, 1),
        ("RS_FEC_544_514", 544, 0),
        ("STD-RS", 528, 0),
        ("STD-LL-RS", 271, 0),
        ("Int_KP4_FEC_PLR", 544, 1),
        ("ELL_FEC_PLR", 272, 1),
        ("Ethernet_Consortium_LL_50G_RS_FEC_PLR -(272,257+1)", 272, 1),
        ("NO-FEC", 0, 0),
    ],
)
def test_fec_names_give_their_code_and_whether_the_link_sends_again(name, code, retries):
    assert infiniband.fec_mode(name) == {"fec": code, "link_retry": retries}


@pytest.mark.parametrize("name", ["N/A", "FIRECODE", "Standard_RS-FEC", ""])
def test_a_fec_name_without_a_known_code_gives_nothing(name):
    assert infiniband.fec_mode(name) == {}


@pytest.mark.parametrize(
    ("speed", "gbps"), [("106.25", 400), ("100", 400), ("IB-NDR", 400), ("FDR10", 40), ("14.0625", 56), ("???", None)]
)
def test_speeds_are_nominal_however_they_are_spelled(speed, gbps):
    assert infiniband.link_rate(4, speed).get("speed_gbps") == gbps


def test_the_highest_speed_bit_counts():
    assert [infiniband.port_info_speed(bits) for bits in (2052, 2048, 4, 0)] == ["NDR", "NDR", "QDR", ""]


def test_a_port_that_waits_for_a_subnet_manager_has_its_link_up():
    assert infiniband.port_state("Initialize") == {"oper_up": 1, "subnet_active": 0}
    assert infiniband.physical_state("LINK UP") == {"admin_up": 1, "oper_up": 1}
    assert infiniband.physical_state("Disabled") == {"admin_up": 0, "oper_up": 0}
