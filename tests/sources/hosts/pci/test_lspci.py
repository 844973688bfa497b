import pytest

from collector.sources.hosts.pci.lspci import read_lspci, without_lspci_details
from tests.servers import GEN4, REDIRECTING, SERVER, changed, lspci

FAULTY = changed(changed(SERVER, "20:01.0", "21:00.0", link=(32, 4)), "22:00.0", "22:03.0", acs=REDIRECTING)


def read(text, command=""):
    """Without the product, which each layout words in its own way."""
    return {key: value for key, value in read_lspci(text, command).settings.items() if key[1] != "product"}


def test_the_narrowest_link_and_the_bridges_on_the_way_to_the_gpu_are_stated():
    settings = read(lspci(FAULTY))
    assert {name: text for (port, name), text in settings.items() if port in ("0000:23:00.0", "")} == {
        "pci_address": "0000:23:00.0",
        "pcie_bridges": "22:00.0 21:00.0 20:01.0",
        "pcie_link": "32 GT/s x4",
        "pcie_link_at": "0000:20:01.0",
        "pcie_link_best": "32 GT/s x16",
        "pcie_capability": "32 GT/s x16",
        "acs": "redirecting",
        "acs_bridges": "22:00.0",
        "has_gpu": "yes",
    }


@pytest.mark.parametrize(
    "text",
    [
        *(lspci(FAULTY, flags) for flags in ("D", "nn", "n", "Dnn")),
        lspci(FAULTY, keep=("Bus:", "Lnk", "ACSCtl")),
        lspci(FAULTY).replace("\t", "        "),
        "    " + lspci(FAULTY).replace("\n", "\n    "),
        lspci(FAULTY).replace("\n23:00.0", "\n20:01.0/21:00.0/22:00.0/23:00.0"),
        lspci(FAULTY) + "\n" + lspci(FAULTY, keep=()),
    ],
    ids=["-D", "-nn", "-n", "-Dnn", "grepped", "spaces", "indented", "-PP", "twice"],
)
def test_every_layout_says_the_same(text):
    assert read(text) == read(lspci(FAULTY))


def test_leaving_out_the_details_changes_no_reading_and_keeps_other_output():
    text = lspci(FAULTY) + "\nCA 'mlx5_0'\n\tFirmware version: 28.39.1002\n"
    short = without_lspci_details(text)
    assert read(short) == read(text) and "LnkSta2" not in short and "\tFirmware version" in short


def test_one_devices_excerpt_takes_its_address_from_the_command():
    settings = read("LnkCap: Speed 32GT/s, Width x16\nLnkSta: Speed 32GT/s, Width x8", "lspci -vvs 4f:00.0 | grep Lnk")
    assert settings["0000:4f:00.0", "pcie_link"] == "32 GT/s x8"


def test_unprivileged_output_names_the_adapters_and_what_it_lacks():
    reading = read_lspci(lspci(FAULTY, "denied"), "")
    assert {name for _, name in reading.settings} == {"pci_address", "pcie_bridges", "has_gpu", "product"}
    assert "sudo lspci" in reading.unread[0]


def test_acs_is_not_called_direct_where_grep_has_cut_it_or_the_bridges_places():
    assert read(lspci(SERVER))["", "acs"] == "direct"
    assert ("", "acs") not in read(lspci(SERVER, keep=("Bus:", "Lnk", "Capabilities", "Kernel")))
    settings = read(lspci(FAULTY, keep=("ACSCtl",)))
    assert ("", "acs") not in settings and settings["", "acs_redirecting"] == "2 of 5"


def test_a_status_line_alone_gives_the_least_that_the_adapter_can_do():
    assert read("LnkSta: Speed 16GT/s (downgraded), Width x16 (ok)")["?", "pcie_capability"] == "at least 32 GT/s x16"


def test_links_without_headings_are_not_guessed_at():
    reading = read_lspci("LnkSta: Speed 2.5GT/s (downgraded), Width x16\n" * 3, "")
    assert not reading.settings and "headings" in reading.unread[0]


def test_a_virtual_function_is_no_adapter():
    text = lspci(changed(SERVER, "24:00.0", link=GEN4)).replace(
        "24:00.0 Ethernet controller: Mellanox", "24:00.0 Ethernet controller: Mellanox Virtual Function"
    )
    assert {port for port, _ in read(text)} == {"", "0000:23:00.0"}


def test_bridges_that_lead_to_each_other_end_the_walk():
    assert read(lspci(changed(SERVER, "22:03.0", below="20")))["0000:23:00.0", "pcie_link"] == "32 GT/s x16"


def test_another_tools_lines_that_begin_with_an_address_are_left_alone():
    assert (
        read_lspci("0000:23:00.0 mlx5_0 (MT4129 - MCX75310AAS) fw 28.39.1002 port 1 (ACTIVE) ==> ib0 (Up)", "") is None
    )
