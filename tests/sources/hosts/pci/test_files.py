import pytest

from collector.sources.hosts.machine import Machine
from collector.sources.hosts.pci.files import read_aer, read_pci_tree
from collector.sources.hosts.pci.lspci import read_lspci
from collector.sources.hosts.sysfs import find_nics
from tests.servers import REDIRECTING, SERVER, changed, lspci, write_sysfs

FAULTY = changed(changed(SERVER, "22:00.0", "23:00.0", link=(8, 16)), "22:02.0", acs=REDIRECTING)
DEVICES = "sys/bus/pci/devices/0000:"


def read(host):
    return read_pci_tree(Machine(host / "sys", find_nics(host / "sys")))


def test_sysfs_says_what_lspci_says(tmp_path):
    names = {"0000:23:00.0": "mlx5_0", "0000:24:00.0": "mlx5_1", "": ""}
    printed = {(names[port], name): text for (port, name), text in read_lspci(lspci(FAULTY), "").settings.items()}
    assert printed.pop(("mlx5_0", "product")) == printed.pop(("mlx5_1", "product"))
    assert read(write_sysfs(tmp_path, FAULTY)).settings == printed
    assert (printed["mlx5_0", "pcie_link"], printed["", "acs_bridges"]) == ("8 GT/s x16", "22:02.0")


def test_without_privilege_the_links_are_read_and_acs_is_unknown(tmp_path):
    reading = read(write_sysfs(tmp_path, FAULTY, config_bytes=64))
    assert reading.settings["mlx5_0", "pcie_link"] == "8 GT/s x16"
    assert ("", "acs") not in reading.settings and "CAP_SYS_ADMIN" in reading.unread[0]


def test_a_link_that_a_guest_cannot_see_is_not_stated(tmp_path):
    files = {f"{DEVICES}23:00.0/current_link_speed": "Unknown", f"{DEVICES}23:00.0/current_link_width": 255}
    assert ("mlx5_0", "pcie_link") not in read(write_sysfs(tmp_path, SERVER, files=files)).settings


@pytest.mark.parametrize(("group", "mode"), [("DMA-FQ", "translated"), ("identity", "passthrough"), ("", None)])
def test_the_iommu_is_that_of_the_adapters_group(tmp_path, group, mode):
    files = {f"{DEVICES}23:00.0/iommu_group/type": group}
    assert read(write_sysfs(tmp_path, SERVER, files=files)).settings.get(("", "iommu")) == mode


def test_errors_are_summed_along_the_path_without_those_that_software_causes(tmp_path):
    files = {
        f"{DEVICES}23:00.0/aer_dev_correctable": "BadTLP 4\nNonFatalErr 90\nTOTAL_ERR_COR 94",
        f"{DEVICES}20:01.0/aer_dev_correctable": "Bad TLP 3\nTOTAL_ERR_COR 3",
        f"{DEVICES}22:01.0/aer_dev_correctable": "RxErr 500\nTOTAL_ERR_COR 500",
        f"{DEVICES}22:00.0/aer_dev_nonfatal": "CmpltTO 1\nUnsupReq 7\nTOTAL_ERR_NONFATAL 8",
    }
    first, second = find_nics(write_sysfs(tmp_path, SERVER, files=files) / "sys")
    assert read_aer(first).values == {"pcie_corrected_errors": 7, "pcie_uncorrected_errors": 1}
    assert read_aer(second).values == {"pcie_corrected_errors": 503}
