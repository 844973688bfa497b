import pytest

from tests.facts import blind, warm_with_facts
from tests.inspecting import faults_in, inspect_files, inspect_paths
from tests.servers import REDIRECTING, SERVER, Part, changed, lspci, write_sysfs

BRIDGES = [address for address, part in SERVER.items() if part.kind in ("root", "down")]
ALL_ON = changed(SERVER, *BRIDGES, acs=REDIRECTING)
GRACE = changed(changed(ALL_ON, "20:01.0", kind="grace"), "24:00.0", kind="dma")
DATA_DIRECT = changed(changed(changed(GRACE, "22:01.0", acs=0x19), "22:02.0", acs=0x15), "20:01.0", acs=0x1C)
NO_SWITCH = {
    "00:01.0": Part("root", "01", acs=REDIRECTING),
    "00:02.0": Part("root", "02", acs=REDIRECTING),
    "01:00.0": Part("nic"),
    "02:00.0": Part("gpu"),
}
LSMOD = "$ lsmod\nModule Size Used by\nnvidia_uvm 4096 0\nnvidia 5423 42 nvidia_uvm\nib_core 4341 4 mlx5_ib\n"
CLOSED = "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.104.05  Sat Aug 19 01:15:15 UTC 2023\n"
OPEN = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  560.35.03  Release Build\n"
TRANSLATED = "[ 1.000000] iommu: Default domain type: Translated\n"
AT_WORK = "[ 2.000000] pci 0000:00:01.0: AMD-Vi: Found IOMMU cap 0x40\n"
GPU = "[ 9.000000] NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  560.35.03  Release Build\n"
ADAPTER = "[ 8.000000] mlx5_core 0000:23:00.0: firmware version: 28.39.1002\n"
REFUSED = "[ 99.000000] DMAR: [DMA Read NO_PASID] Request device [23:00.0] fault addr 0x7f000 [fault reason 0x06]\n"
CMDLINE = "$ cat /proc/cmdline\nBOOT_IMAGE=/vmlinuz ro intel_iommu=on"


def causes(tmp_path, *texts):
    reply = inspect_files(tmp_path, {f"node1/{at}.txt": text for at, text in enumerate(texts)})
    return [cause for _, cause, _, _ in faults_in(reply)]


def fleet(tmp_path, *texts):
    return faults_in(inspect_files(tmp_path, {f"node{at}/saved.txt": text for at, text in enumerate(texts)}))


@pytest.mark.parametrize(
    ("texts", "found"),
    [
        ([lspci(ALL_ON)], ["acs"]),
        ([lspci(changed(SERVER, "22:02.0", acs=0x20))], ["acs"]),
        ([lspci(changed(SERVER, *BRIDGES, acs=0x11))], []),
        ([lspci(changed(SERVER, "20:01.0", "22:03.0", acs=REDIRECTING))], []),
        ([lspci(NO_SWITCH)], []),
        ([lspci(ALL_ON), "$ systemd-detect-virt\nkvm"], []),
        ([lspci(ALL_ON), "kvm"], []),
        ([lspci(ALL_ON), "$ systemd-detect-virt\ndocker"], ["acs"]),
        ([lspci(ALL_ON), "$ lscpu\nArchitecture: x86_64\nHypervisor vendor: KVM"], []),
        ([lspci(ALL_ON), "$ sudo dmidecode -s system-product-name\nVirtual Machine"], []),
        ([lspci(changed(ALL_ON, "20:01.0", kind="qemu"))], []),
        ([lspci(changed(ALL_ON, "25:00.0", driver="vfio-pci"))], []),
        ([lspci(changed(ALL_ON, "20:01.0", kind="grace"))], []),
        ([lspci(DATA_DIRECT)], []),
        ([lspci(GRACE)], ["acs"]),
        ([lspci(changed(GRACE, *BRIDGES, acs=0))], ["acs"]),
        ([TRANSLATED + AT_WORK + GPU], ["iommu"]),
        ([TRANSLATED + GPU], []),
        ([TRANSLATED + AT_WORK + ADAPTER], []),
        ([TRANSLATED + ADAPTER + REFUSED], ["iommu"]),
        ([TRANSLATED + ADAPTER + REFUSED.replace("23:00", "00:02")], []),
        (["[ 0.000000] Hypervisor detected: KVM\n" + TRANSLATED + AT_WORK + GPU], []),
        (["[ 0.000000] Booting Linux on physical CPU 0x0000020000\n" + TRANSLATED + AT_WORK + GPU], []),
        ([CMDLINE, OPEN], ["iommu"]),
        ([CMDLINE + " iommu=pt", OPEN], []),
        ([CMDLINE, OPEN, TRANSLATED.replace("Translated", "Passthrough")], []),
        ([LSMOD, CLOSED], ["gpudirect"]),
        ([LSMOD, "$ modinfo nvidia\nversion:  535.104.05\nlicense:  NVIDIA"], ["gpudirect"]),
        (["$ lsmod | grep nvidia\nnvidia 5423 42 nvidia_uvm", CLOSED], ["gpudirect"]),
        (["$ lsmod | grep nvidia\nnvidia 5423 42 nvidia_uvm,nv_peer_mem", CLOSED], []),
        (["$ lsmod | grep mlx5\nmlx5_ib 4669 0", CLOSED], []),
        ([LSMOD + "efa 8192 0", CLOSED], []),
        ([LSMOD, OPEN, "$ uname -r\n5.15.0-91-generic"], []),
        ([LSMOD, OPEN, "$ uname -a\nLinux node1 5.4.0-150-generic #167 x86_64"], ["gpudirect"]),
        ([LSMOD], []),
        (["$ srun -N1 bash -c 'ulimit -l'\n8192"], ["memlock"]),
        (["$ cat /proc/$(pidof slurmd)/limits\nMax locked memory   65536   65536   bytes"], ["memlock"]),
        (["$ systemctl show slurmd -p LimitMEMLOCK\nLimitMEMLOCK=infinity"], []),
        (["$ srun bash -c 'ulimit -l'\n264116224"], []),
        (["$ ulimit -l\n64", OPEN], []),
    ],
    ids=lambda each: "-".join(each) if all(len(text) < 12 for text in each) else "",
)
def test_one_host_is_judged_for_its_platform(tmp_path, texts, found):
    assert causes(tmp_path, *texts) == found


def test_the_alert_for_acs_has_the_command_for_the_bridges_that_are_in_the_way(tmp_path):
    (fault,) = inspect_paths(write_sysfs(tmp_path / "node1", ALL_ON))["faults"]
    assert "for bridge in 22:00.0 22:01.0 22:02.0; do setpci -s $bridge ECAP_ACS+0x6.w=0000; done" in fault["action"]


@pytest.mark.parametrize("root", ["grace", "qemu"])
def test_a_sysfs_root_shows_its_platform_by_its_root_ports(tmp_path, root):
    files = {"sys/bus/pci/devices/0000:23:00.0/iommu_group/type": "DMA"}
    assert len(inspect_paths(write_sysfs(tmp_path / "node1", ALL_ON, files=files))["faults"]) == 2
    host = write_sysfs(tmp_path / "node2", changed(ALL_ON, "20:01.0", kind=root), files=files)
    assert inspect_paths(host)["faults"] == []


def test_a_count_of_redirecting_bridges_is_set_against_like_hosts(tmp_path):
    usual, odd = (
        "\n".join(line for line in lspci(parts).splitlines() if "ACSCtl" in line)
        for parts in (changed(SERVER, "22:03.0", acs=REDIRECTING), ALL_ON)
    )
    assert fleet(tmp_path, usual, odd, usual) == [("misconfigured", "acs", "node1", None)]


def test_translation_on_one_of_like_hosts_is_wrong_though_no_gpu_is_seen(tmp_path):
    usual, odd = (ADAPTER + TRANSLATED.replace("Translated", mode) for mode in ("Passthrough", "Translated"))
    assert fleet(tmp_path, usual, usual, odd) == [("misconfigured", "iommu", "node2", None)]


def test_a_whole_fleet_that_redirects_is_one_fault(tmp_path):
    assert fleet(tmp_path, *[lspci(ALL_ON)] * 4) == [("misconfigured", "acs", "node0", None)]


def with_host_settings(rig, host="gpu1", **settings):
    known = rig.facts.by_device[host]
    stated = {**known.settings, **{("", name): text for name, text in settings.items()}}
    rig.facts.by_device[host] = type(known)({key: text for key, text in stated.items() if text}, known.events)
    return rig


@pytest.mark.slow
def test_the_collector_drains_such_a_host_until_it_is_seen_to_be_mended():
    rig = warm_with_facts()
    for host in ("gpu0", "gpu2", "gpu3"):
        with_host_settings(rig, host, acs="direct")
    with_host_settings(rig, acs="redirecting", acs_bridges="22:00.0").run(130)
    assert (rig.only.cause, rig.only.drain["advice"]) == ("acs", "drain_host")
    assert with_host_settings(rig, acs="").run(300).only.resolved_at is None
    assert any("CAP_SYS_ADMIN" in lacks and "gpu1" in hosts for lacks, hosts in blind(rig, "misconfigured").items())
    assert with_host_settings(rig, acs="direct").run(200).only.resolved_at


@pytest.mark.slow
def test_a_site_may_expect_translation():
    detectors = {"misconfigured": {"expect": [{"settings": {"iommu": "translated"}}]}}
    assert (
        with_host_settings(warm_with_facts(detectors=detectors), iommu="translated", has_gpu="yes").run(200).seen == []
    )
