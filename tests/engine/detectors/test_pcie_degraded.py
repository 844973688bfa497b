import pytest

from tests.facts import blind, warm_with_facts
from tests.inspecting import faults_in, inspect_files, inspect_paths
from tests.servers import GEN4, GEN6, ON_A_ROOT_PORT, SERVER, changed, lspci, write_sysfs
from tests.support import SHARED

KIND = "pcie_degraded"
CARD, UPLINK = ("22:00.0", "23:00.0"), ("20:01.0", "21:00.0")
HALF = changed(SERVER, *CARD, link=(32, 8))
OLD_SLOT = changed(changed(ON_A_ROOT_PORT, *CARD, link=GEN4), "22:00.0", best=GEN4)
GB300 = changed(ON_A_ROOT_PORT, "23:00.0", best=GEN6)
LIMITED = (
    "[ 4.1] mlx5_core 0000:23:00.0: 252.048 Gb/s available PCIe bandwidth, limited by 16.0 GT/s PCIe x16 link at"
    " 0000:20:01.0 (capable of 504.112 Gb/s with 32.0 GT/s PCIe x16 link)\n"
)
WHOLE = "[ 4.1] mlx5_core 0000:23:00.0: 504.112 Gb/s available PCIe bandwidth (32.0 GT/s PCIe x16 link)\n"


def found(reply):
    return [(cause, device, port) for kind, cause, device, port in faults_in(reply) if kind == KIND]


def saved(tmp_path, *texts):
    return inspect_files(tmp_path, {f"node{at}/saved.txt": text for at, text in enumerate(texts)})


@pytest.mark.parametrize(
    ("parts", "gbps", "cause"),
    [
        pytest.param(SERVER, 400, None, id="healthy"),
        pytest.param(HALF, 400, "width", id="half the lanes"),
        pytest.param(HALF, 200, None, id="enough for the port"),
        pytest.param(changed(SERVER, *CARD, link=GEN4), 400, "speed", id="slow"),
        pytest.param(changed(SERVER, *UPLINK, link=(32, 8)), 200, "width", id="an uplink that two share"),
        pytest.param(changed(SERVER, *UPLINK, link=GEN4, best=GEN4), 400, None, id="built so beyond the GPU's switch"),
        pytest.param(changed(SERVER, "22:02.0", "25:00.0", link=(2.5, 16)), 400, None, id="idle GPU"),
        pytest.param(OLD_SLOT, 200, None, id="an older slot that is enough"),
        pytest.param(OLD_SLOT, 400, "speed", id="an older slot that is not"),
        pytest.param(changed(ON_A_ROOT_PORT, *CARD, link=GEN4, best=GEN4), 400, None, id="the adapter's own best"),
        pytest.param(GB300, 800, None, id="GB300"),
        pytest.param(changed(GB300, *CARD, link=(32, 8)), 800, "width", id="GB300 with half its lanes"),
        pytest.param(changed(changed(HALF, "20:01.0", kind="qemu"), "24:00.0", kind="disk"), 400, None, id="a guest"),
    ],
)
@pytest.mark.parametrize("tool", ["sysfs", "lspci"])
def test_a_link_is_judged_by_what_its_ports_need(tmp_path, parts, gbps, cause, tool):
    host = write_sysfs(tmp_path / "node1", parts, gbps)
    if tool == "lspci":
        for file in host.glob("sys/bus/pci/devices/*/*_link_*"):
            file.unlink()
        (host / "saved.txt").write_text(lspci(parts))
    assert found(inspect_paths(host)) == [(cause, "node1", "mlx5_0")] * bool(cause)


def test_the_alert_says_what_the_link_costs(tmp_path):
    (fault,) = inspect_paths(write_sysfs(tmp_path / "node1", HALF))["faults"]
    assert fault["summary"] == (
        "The PCIe link of node1 mlx5_0 runs at 32 GT/s x8 at 0000:22:00.0, while both its ends can do 32 GT/s x16."
        " It carries 252 Gb/s, and the port runs at 400: at least 37% of that is lost."
    )


def test_an_adapter_in_two_slots_has_both(tmp_path):
    parts = OLD_SLOT | {"80:00.0": changed(OLD_SLOT, "22:00.0", below="81")["22:00.0"], "81:00.0": OLD_SLOT["23:00.0"]}
    files = {f"sys/class/infiniband/mlx5_{at}/sys_image_guid": "a088:c203:0012:3456" for at in (0, 1)}
    assert len(found(inspect_paths(write_sysfs(tmp_path / "node1", parts)))) == 2
    assert found(inspect_paths(write_sysfs(tmp_path / "node2", parts, files=files))) == []


def test_the_functions_of_a_card_are_one_fault_and_two_cards_are_two(tmp_path):
    narrow = changed(SERVER, "23:00.0", link=(32, 8))["23:00.0"]
    parts = dict.fromkeys(("23:00.0", "23:00.1", "24:00.0"), narrow)
    assert [port for _, _, port in found(saved(tmp_path, lspci(parts)))] == ["0000:23:00.0", "0000:24:00.0"]


def test_an_older_slot_with_no_ports_speed_is_not_seen(tmp_path):
    reply = saved(tmp_path, lspci(OLD_SLOT))
    assert found(reply) == [] and "speeds of ports" in str(reply["not_seen"])


def test_a_slot_that_like_hosts_have_faster_is_a_fault(tmp_path):
    reply = saved(tmp_path, lspci(ON_A_ROOT_PORT), lspci(OLD_SLOT), lspci(ON_A_ROOT_PORT))
    assert found(reply) == [("speed", "node1", "0000:23:00.0")]


def test_a_link_alone_is_set_against_like_hosts(tmp_path):
    texts = (lspci(each, keep=("LnkSta:",)).replace(" (downgraded)", "") for each in (SERVER, HALF, SERVER))
    assert found(saved(tmp_path, *texts)) == [("width", "node1", "0000:23:00.0")]


def test_of_adapters_without_headings_the_worst_is_judged(tmp_path):
    links = "".join(f"LnkCap: Speed 32GT/s, Width x16\nLnkSta: Speed 32GT/s, Width x{width}\n" for width in (16, 4, 16))
    assert [cause for cause, _, _ in found(saved(tmp_path, f"$ lspci -d 15b3: -vv | grep Lnk\n{links}"))] == ["width"]


def test_a_server_whose_slots_are_all_slower_is_of_another_generation(tmp_path):
    older = changed(SERVER, *CARD, "22:01.0", "24:00.0", link=GEN4)
    older = changed(older, "22:00.0", "22:01.0", best=GEN4)
    assert found(saved(tmp_path, *[lspci(SERVER)] * 3, lspci(older))) == []


@pytest.mark.parametrize(
    ("logs", "faults"),
    [
        pytest.param([LIMITED], 1, id="alone"),
        pytest.param([WHOLE, LIMITED, WHOLE], 1, id="unlike others"),
        pytest.param([LIMITED] * 3, 0, id="as all are built"),
        pytest.param([LIMITED + LIMITED.replace("23:00.0", "24:00.0")], 1, id="one bridge"),
        pytest.param([LIMITED + WHOLE.replace(" 4.1", "99.1")], 0, id="mended since"),
        pytest.param([LIMITED + "$ lspci -vv\n" + lspci(SERVER)], 0, id="read since"),
    ],
)
def test_the_kernels_line_of_bandwidth(tmp_path, logs, faults):
    assert len(found(saved(tmp_path, *logs))) == faults


def errors(address, count, every_s=1, severity="Corrected"):
    line = f"pcieport 0000:{address}: PCIe Bus Error: severity={severity}, type=Physical Layer, (Receiver ID)\n"
    return "".join(f"[ {100 + at * every_s}.5] {line}" for at in range(count))


@pytest.mark.parametrize(
    ("log", "faults"),
    [
        pytest.param(errors("22:00.0", 30), 1, id="its port"),
        pytest.param(errors("20:01.0", 30), 1, id="a shared root"),
        pytest.param(errors("23:00.0", 1, severity="Uncorrectable (Fatal)"), 1, id="uncorrected"),
        pytest.param(errors("22:03.0", 30), 0, id="a disk's port"),
        pytest.param(errors("22:00.0", 3), 0, id="few"),
        pytest.param(errors("22:00.0", 30, every_s=3600), 0, id="seldom"),
    ],
)
def test_logged_errors_count_on_an_adapters_path(tmp_path, log, faults):
    reply = inspect_files(tmp_path, {"node1/a.txt": lspci(SERVER), "node1/b.txt": log})
    assert found(reply) == [("errors", "node1", "0000:23:00.0")] * faults


def test_a_lifetime_total_of_errors_is_no_fault(tmp_path):
    files = {"sys/bus/pci/devices/0000:23:00.0/aer_dev_correctable": "BadTLP 90000\nTOTAL_ERR_COR 90000"}
    assert found(inspect_paths(write_sysfs(tmp_path / "node1", SERVER, files=files))) == []


@pytest.mark.parametrize(("later", "faults"), [(90_000, 0), (90_002, 0), (90_400, 1)])
def test_errors_that_rose_between_two_pastes_are_a_fault(tmp_path, later, faults):
    file = "/sys/class/infiniband/mlx5_0/device/aer_dev_correctable"
    text = "".join(f"$ cat {file}\nBadTLP {count}\nTOTAL_ERR_COR {count}\n" for count in (90_000, later))
    assert found(saved(tmp_path, text)) == [("errors", "node0", "mlx5_0")] * faults


PORT = "gpu1 mlx5_0"


def live():
    rig = warm_with_facts(extra={"pcie_corrected_errors": 0, "pcie_uncorrected_errors": 0})
    for nic in (0, 1):
        links = dict.fromkeys(("pcie_link", "pcie_link_best", "pcie_capability"), "32 GT/s x16")
        place = {"pci_address": f"0000:2{3 + nic}:00.0", "pcie_bridges": f"22:0{nic}.0 21:00.0 20:01.0"}
        rig.facts.set(f"gpu1 mlx5_{nic}", **links, **place)
    return rig


@pytest.mark.slow
def test_a_narrow_link_drains_its_host_until_it_is_whole_again():
    rig = live()
    rig.facts.set(PORT, pcie_link="32 GT/s x8")
    assert rig.run(60).seen == []
    alert = rig.run(60).only
    assert (alert.kind, alert.cause, alert.severity, alert.drain["advice"]) == (KIND, "width", "warning", "drain_host")
    rig.both(PORT, oper_up=0)
    rig.run(10).heal()
    rig.facts.set(PORT, pcie_link="32 GT/s x16")
    assert all(each.resolved_at for each in rig.run(900).alerts.values())
    assert list(blind(rig, KIND).values()) == [["gpu0", "gpu2", "gpu3"]]


@pytest.mark.slow
def test_errors_that_keep_rising_at_a_shared_bridge_are_one_alert_that_ends_with_them():
    rig = live()
    for nic in (0, 1):
        rig.set(f"gpu1 mlx5_{nic}", pcie_corrected_errors=3)
    alert = rig.run(60).only
    assert (alert.cause, alert.severity, "mlx5_0, mlx5_1" in alert.summary) == ("errors", "warning", True)
    rig.heal()
    assert rig.run(600).only.resolved_at


@pytest.mark.slow
def test_one_burst_or_a_trickle_of_corrected_errors_is_no_fault_but_one_uncorrected_error_is():
    rig = live()
    for count in (500, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1):
        rig.bump(PORT, pcie_corrected_errors=count)
        rig.run(60)
    assert rig.seen == []
    rig.bump(PORT, pcie_uncorrected_errors=1)
    assert rig.run(20).only.severity == "critical"


@pytest.mark.slow
def test_an_old_line_of_the_log_raises_nothing():
    rig = live()
    rig.facts.log(PORT, rig.now - 3600, "pcie_uncorrectable", address="0000:23:00.0")
    assert rig.run(30).seen == []
    rig.facts.log(PORT, rig.now, "pcie_uncorrectable", address="0000:23:00.0")
    assert rig.run(20).seen == [f"{KIND} {PORT}"]


@pytest.mark.shared
@pytest.mark.slow
@pytest.mark.parametrize(
    ("capture", "causes"),
    [
        ("hosts/lspci-vvv-h100.txt.gz", []),
        ("hosts/lspci-link-downgraded.txt", ["speed"]),
        ("logs/dmesg-mlx5-slot-x4-gen1.log", ["width"]),
        ("logs/dmesg-mlx5-slot-gen3.log", ["speed"]),
        ("logs/dmesg-mlx5-virtual-machine.log", []),
        ("logs/dmesg-aer-corrected.log", []),
    ],
)
def test_captures(capture, causes):
    reply = inspect_paths(SHARED / "data" / capture)
    assert [each[:2] for each in faults_in(reply)] == [(KIND, cause) for cause in causes]
