import pytest

from collector.model.modules import are_swaps, fingerprints_of, is_swap, serial_at, serials_of
from collector.model.samples import Port


def ports_with(*serials):
    return [Port(f"swp{number}", module_serial=serial) for number, serial in enumerate(serials)]


@pytest.mark.parametrize(
    ("text", "is_real"),
    [
        *((text, False) for text in ("", " ", "--", "N/A", "[N/A]", "None", "0x0000", "ffffffff", "\xff" * 16)),
        *((text, False) for text in ("00-00", "Not Present", "not_available", "null")),
        *((text, True) for text in ("MT2243FT0001", "0001", "F", "NA1234", "FF00FF00")),
    ],
)
def test_only_one_real_serial_after_another_is_a_swap(text, is_real):
    assert is_swap("SN1", text) == is_swap(text, "SN1") == is_real
    assert are_swaps(fingerprints_of(ports_with("SN1")), fingerprints_of(ports_with(text))).tolist() == [is_real]
    assert not is_swap(text, text)


@pytest.mark.parametrize(("count", "serial"), [(8, "ABC"), (9, "")])
def test_a_text_on_more_ports_than_a_module_has_lanes_is_no_serial(count, serial):
    ports = ports_with(*["ABC"] * count, "SN1")
    assert serials_of(ports) == [serial_at(ports, at) for at in range(len(ports))] == [*[serial] * count, "SN1"]
