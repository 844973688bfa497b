import pytest

from collector.model.samples import MAX_DEVICE_ALIASES, Declaration
from collector.topology.identity import Identities, full_name
from collector.topology.names import NameIndex, canonical_guid, same_device

GUID = "0x0002c90300a1b2c3"


def names_given(*spellings):
    identities = Identities()
    return [identities.settle(Declaration(each, (), ())).device for each in spellings]


@pytest.mark.parametrize(
    "text",
    [GUID, "0X2C90300A1B2C3", "2c90300a1b2c3", "0002:c903:00a1:b2c3", "2:c903:a1:b2c3", "00:02:c9:03:00:a1:b2:c3"],
)
def test_a_guid_has_one_text(text):
    assert canonical_guid(text) == GUID
    assert same_device(text, GUID)


@pytest.mark.parametrize("text", ["db01", "1234", "0x", "0x" + "1" * 17, "00:02:c9:a1:b2:c3", "fe80::1"])
def test_short_host_names_and_addresses_are_not_guids(text):
    assert canonical_guid(text) is None


def test_a_device_keeps_its_first_spelling():
    assert set(names_given("gpu7", "GPU7", "gpu7.", "gpu7...", " gpu7", "gpu7.east.example.", "gpu7")) == {"gpu7"}


def test_a_short_name_remembers_its_domain():
    given = names_given("gpu7", "gpu7.east.example", "gpu7", "gpu7.west.example", "GPU7", "gpu7.west")
    assert given == ["gpu7", "gpu7", "gpu7", "gpu7.west.example", "gpu7", "gpu7.west.example"]


def test_a_name_that_could_mean_two_devices_is_neither():
    assert names_given("a.east", "a.west", "a", "a.east", "a") == ["a.east", "a.west", "a", "a.east", "a"]


def test_addresses_are_not_short_for_each_other():
    assert names_given("10.0.0.1", "10.0.0", "10") == ["10.0.0.1", "10.0.0", "10"]


def test_a_shared_alias_does_not_join_two_devices():
    identities = Identities()
    identities.settle(Declaration("leaf1", (), (), aliases=(GUID,)))
    assert identities.settle(Declaration("gpu1", (), (), aliases=(GUID, "leaf1"))).device == "gpu1"


def test_a_renamed_declaration_is_made_once_and_fits_the_wire():
    identities, first = Identities(), Declaration("gpu7", (), ())
    assert identities.settle(first) is first
    renamed = Declaration("gpu7.east.example", (), (), aliases=tuple(map(hex, range(MAX_DEVICE_ALIASES))))
    settled = identities.settle(renamed)
    assert identities.settle(renamed) is settled
    assert (full_name(settled), len(settled.aliases)) == ("gpu7.east.example", MAX_DEVICE_ALIASES)


def test_a_copy_of_an_index_does_not_follow_it():
    index = NameIndex()
    index.add("leaf1", 1, [GUID])
    copy = index.copy()
    index.add("leaf2", 2, [GUID])
    index.remove("leaf1")
    assert (copy.find("2c90300a1b2c3"), copy.find("leaf2"), index.find(GUID)) == (1, None, 2)
