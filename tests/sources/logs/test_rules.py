import pytest

from collector.sources.logs.rules import recognise
from collector.sources.logs.saved import scan_kernel_log
from tests.facts import FATAL
from tests.support import SHARED

ADAPTER, XID = "mlx5_core 0000:4f:00.0: ", "NVRM: Xid (PCI:0000:4f:00): "
MODULE, SXID = (
    ADAPTER + "Port module event[error]: module 0, Cable error, ",
    "nvidia-nvswitch1: SXid (PCI:0000:4f:00.0): ",
)


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        (FATAL, "firmware_fatal"),
        (ADAPTER + "mlx5_health_try_recover:1:(pid 9): health recovery succeeded", "adapter_started"),
        (ADAPTER + "firmware version: 28.43.2026", "adapter_started"),
        (ADAPTER + "Health issue observed, irisc not responding, severity(3) ERROR:", "firmware_fatal"),
        (ADAPTER + "Health issue observed, High temperature, severity(3) ERROR:", "adapter_hot"),
        (ADAPTER + "temp_warn:167:(pid 0): High temperature on sensors with bit set 0 8000", "adapter_hot"),
        (ADAPTER + "Health issue observed, firmware internal error, severity(6) INFO:", None),
        (ADAPTER + "mlx5_health_try_recover:1:(pid 9): PCI slot is unavailable", "adapter_unreachable"),
        (ADAPTER + "Detected insufficient power on the PCIe slot (27W).", "slot_power_low"),
        (ADAPTER + "ACCESS_REG(0x805) op_mod(0x1) failed, status bad operation(0x2)", None),
        (ADAPTER + "Port module event: module 0, Cable unplugged", None),
        (MODULE + "Power budget exceeded", "module_unpowered"),
        (MODULE + "One or more network ports have been powered down due to insufficient power", "module_unpowered"),
        (MODULE + "High Temperature", "module_hot"),
        (MODULE + "Bad or shorted cable/module", "module_refused"),
        ("mlx5_core 0000:4f:00.0 eth2: Link up", "port_ready"),
        ("mlx5_core: probe of 0000:4f:00.0 failed with error -22", "probe_failed"),
        (ADAPTER + "probe with driver mlx5_core failed with error -110", "probe_failed"),
        ("nvme: probe of 0000:4f:00.0 failed with error -22", None),
        (ADAPTER + "126.016 Gb/s available PCIe bandwidth, limited by 8.0 GT/s PCIe x16 link", "pcie_limited"),
        (ADAPTER + "504.112 Gb/s available PCIe bandwidth (32.0 GT/s PCIe x16 link)", "pcie_bandwidth"),
        (ADAPTER + "0.000 Gb/s available PCIe bandwidth (Unknown speed x255 link)", None),
        ("pcieport 0000:4f:00.0: PCIe Bus Error: severity=Correctable, type=Physical Layer", "pcie_corrected"),
        (ADAPTER + "AER: PCIe Bus Error: severity=Uncorrected (Non-Fatal), type=Transaction", "pcie_uncorrectable"),
        ("DMAR: [DMA Write NO_PASID] Request device [4f:00.0] fault addr 0x1000", "iommu_fault"),
        (ADAPTER + "AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x0011 address=0x1000]", "iommu_fault"),
        ("bnxt_en 0000:4f:00.0 eth2: Detected firmware fatal condition, initiating reset", "firmware_fatal"),
        ("efa 0000:4f:00.0 rdmap79s0: Wait for completion (polling) timeout", "firmware_fatal"),
        (XID + "74, pid=7, NVLink: fatal error detected on link 3", "xid_nvlink"),
        (XID + "145, RLW_RXPIPE Nonfatal XC0 i0 Link 02", "xid_nvlink_nonfatal"),
        (XID + "79, GPU has fallen off the bus.", "xid_gpu"),
        (XID + "137, TLC RX interrupt", "xid_application"),
        (XID + "45, Ch 00000001 caused by previous Xid 149", "xid_consequence"),
        (XID + "749, unheard of", "xid_other"),
        (SXID + "20034, Fatal, Link 48 LTSSM Fault Up", "sxid_fatal"),
        (SXID + "20034, Severity 1 Engine instance 60 Sub-engine instance 00", None),
        (SXID + "12028, Non-fatal, Link 32 egress non-posted PRIV error", "sxid_nonfatal"),
        (SXID + "22013, Non-fatal, Link 57 Minion Link DLREQ interrupt", "sxid_harmless"),
        ("nvme 0000:4f:00.0: Fatal error 1 detected", None),
        (f"audit: comm={FATAL}", None),
    ],
)
def test_events_at_an_address(line, kind):
    found = recognise(line)
    assert (found and found[:2]) == (kind and (kind, "0000:4f:00.0"))


@pytest.mark.parametrize(
    ("line", "kind", "settings"),
    [
        ("Memory cgroup out of memory: Killed process 81 (python3) total-vm:1kB", "out_of_memory", {}),
        (ADAPTER + "firmware version: 28.43.2026", "adapter_started", {"firmware": "28.43.2026"}),
        ("mlx5_core 0000:4f:00.0 ibp79s0: renamed from ib2", "", {"netdev": "ibp79s0"}),
    ],
)
def test_settings_and_events_of_the_host(line, kind, settings):
    found = recognise(line)
    assert (found.kind, found.settings) == (kind, settings)


@pytest.mark.shared
def test_of_the_captured_logs_only_that_of_a_firmware_fault_has_one():
    def has_fault(path):
        logs = scan_kernel_log([path.read_text()]).values()
        return any(each.kind == "firmware_fatal" for log in logs for each in log.events)

    logs = sorted((SHARED / "data/logs").glob("[dk]m*sg-*.log"))
    assert len(logs) > 5 and [each.name for each in logs if has_fault(each)] == ["dmesg-mlx5-firmware.log"]
