import pytest

from collector.model.errors import InputError
from collector.topology.patterns import device_pattern, port_pattern, rack_pattern

HOSTS = ["gpu001", "gpu003.east.example", "gpu008-ib", "gpu012", "gpu026", "Leaf1", "core a"]


@pytest.mark.parametrize(
    ("text", "matched"),
    [
        ("gpu[001-008]", ["gpu001", "gpu003.east.example"]),
        ("gpu[001-008]*", ["gpu001", "gpu003.east.example", "gpu008-ib"]),
        ("gpu[001]*", ["gpu001"]),
        ("gpu0[12]*", ["gpu012", "gpu026"]),
        ("[k-m]eaf?", ["Leaf1"]),
        ("*[012,026]", ["gpu012", "gpu026"]),
        (" LEAF*, gpu012 ", ["gpu012", "Leaf1"]),
        ("gpu[001-002] gpu012", ["gpu001", "gpu012"]),
        ("core a", ["core a"]),
        ("core *,leaf1", ["Leaf1", "core a"]),
        ("gpu003.west.example", []),
        ("gpu[1-8]", []),
    ],
)
def test_lists_and_wildcards_work_alone_and_together(text, matched):
    assert [host for host in HOSTS if device_pattern(text).matches(host)] == matched


def test_any_of_a_devices_names_fits():
    assert device_pattern("0002:C903:00A1:B2C3").matches("leaf1", "0x0002c90300a1b2c3")
    assert device_pattern("sw-*").matches("leaf1", "sw-r07")
    assert not device_pattern("*3").matches("leaf1", "0x0002c90300a1b2c3")


def test_ports_are_listed_in_any_spelling():
    ports = ["Ethernet1/1", "Ethernet1/2", "Ethernet1/2/1", "Ethernet1/12"]
    assert list(filter(port_pattern("Eth1/[1-2]").matches, ports)) == ports[:2]
    assert list(filter(port_pattern("eth1/[2-3]/*,e1-12").matches, ports)) == ports[2:]
    assert rack_pattern("r[07-08]").matches("R07")


@pytest.mark.parametrize(
    "text", ["gpu[001-008", "gpu001]*", "gpu[8-1]", "gpu[a-c]", "gpu[]", " , ", "g[1-99][1-99]*", "g[1-999999999]"]
)
def test_a_malformed_pattern_is_refused_unless_it_is_already_stored(text):
    with pytest.raises(InputError):
        device_pattern(text)
    assert not device_pattern(text, lenient=True).matches("gpu001")
    assert device_pattern(text, lenient=True).matches(text)
