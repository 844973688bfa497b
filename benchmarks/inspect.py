"""`inspect` over the saved output of a fleet, as a folder for each host and as pdsh's files.

python -m benchmarks.inspect [--hosts 256 1024]
"""

import argparse
import json
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

_ADAPTERS, _OTHER_LOG_LINES = 8, 1000
_OLD_FIRMWARE_AT = (7, 3)  # the host and the adapter
_IBSTAT = """CA 'mlx5_{adapter}'
\tCA type: MT4129
\tNumber of ports: 1
\tFirmware version: {firmware}
\tHardware version: 0
\tNode GUID: 0xa088c203{host:04x}{adapter:04x}
\tPort 1:
\t\tState: Active
\t\tPhysical state: LinkUp
\t\tRate: 400
\t\tBase lid: 0
\t\tLMC: 0
\t\tSM lid: 0
\t\tCapability mask: 0x00010000
\t\tLink layer: Ethernet
"""
_DEVINFO = """hca_id:\tmlx5_{adapter}
\ttransport:\t\t\tInfiniBand (0)
\tfw_ver:\t\t\t\t{firmware}
\tnode_guid:\t\t\ta088:c203:{host:04x}:{adapter:04x}
\tvendor_id:\t\t\t0x02c9
\tvendor_part_id:\t\t\t4129
\tboard_id:\t\t\tMT_0000000838
\tphys_port_cnt:\t\t\t1
\t\tport:\t1
\t\t\tstate:\t\t\tPORT_ACTIVE (4)
\t\t\tmax_mtu:\t\t4096 (5)
\t\t\tactive_mtu:\t\t4096 (5)
\t\t\tsm_lid:\t\t\t0
\t\t\tlink_layer:\t\tEthernet

"""
_PCI_DEVICE = (
    "{address} {title}\n"
    "\tControl: I/O- Mem+ BusMaster+ SpecCycle- MemWINV- VGASnoop- ParErr- Stepping- SERR+ FastB2B- DisINTx+\n"
    "\tStatus: Cap+ 66MHz- UDF- FastB2B- ParErr- DEVSEL=fast >TAbort- <TAbort- <MAbort- >SERR- <PERR- INTx-\n"
    "{bus}\tCapabilities: [60] Express (v2) {role}, MSI 00\n"
    "\t\tLnkCap:\tPort #0, Speed 32GT/s, Width x16, ASPM not supported\n"
    "\t\tLnkSta:\tSpeed 32GT/s (ok), Width x16 (ok)\n"
    + "\t\t\tAtomicOpsCap: 32bit+ 64bit+ 128bitCAS+ ExtFmt- EETLPPrefix- EmergencyPowerReduction-\n" * 30
    + "\tKernel driver in use: {driver}\n\n"
)
_QOS = """root@{name}:~# mlnx_qos -i eth{adapter}
DCBX mode: OS controlled
Priority trust state: dscp
dscp2prio mapping:
{map}Cable len: 7
PFC configuration:
\tpriority    0   1   2   3   4   5   6   7
\tenabled     0   0   0   1   0   0   0   0
\tbuffer      0   0   0   1   0   0   0   0
"""
_DSCP_MAP = "".join(f"\tprio:{p} dscp:{''.join(f'{8 * p + 7 - at:02},' for at in range(8))}\n" for p in range(8))
_OTHER_LINES = "".join(
    f"[{line / 200:12.6f}] pci 0000:{line % 256:02x}:00.0: reg 0x10: [mem 0x{line:08x}-0x{line + 4095:08x} 64bit]\n"
    for line in range(_OTHER_LOG_LINES)
)


def _lspci() -> str:
    ends = (
        ("Ethernet controller: Mellanox Technologies MT2910 Family [ConnectX-7]", "mlx5_core"),
        ("3D controller: NVIDIA Corporation GH100 [H100 SXM5 80GB] (rev a1)", "nvidia"),
    )
    text = ""
    for switch in range(0x10, 0x10 * (_ADAPTERS + 1), 0x10):
        for slot, (title, driver) in enumerate(ends):
            below = f"{switch + 1 + slot:02x}"
            text += _PCI_DEVICE.format(
                address=f"{switch:02x}:0{slot}.0",
                title="PCI bridge: Broadcom / LSI PEX890xx PCIe Gen 5 Switch",
                bus=f"\tBus: primary={switch:02x}, secondary={below}, subordinate={below}, sec-latency=0\n",
                role="Downstream Port (Slot+)",
                driver="pcieport",
            )
            text += _PCI_DEVICE.format(address=f"{below}:00.0", title=title, bus="", role="Endpoint", driver=driver)
    return text


def _outputs(host: int) -> dict[str, str]:
    """By command."""
    outputs = {"ibstat": "", "ibv_devinfo": "", "lspci -vv": _lspci(), "dmesg": _OTHER_LINES, "mlnx_qos": ""}
    for adapter in range(_ADAPTERS):
        firmware = "28.36.1010" if (host, adapter) == _OLD_FIRMWARE_AT else "28.43.1014"
        fields = {"host": host, "adapter": adapter, "firmware": firmware, "name": _name(host), "map": _DSCP_MAP}
        for command, layout in (("ibstat", _IBSTAT), ("ibv_devinfo", _DEVINFO), ("mlnx_qos", _QOS)):
            outputs[command] += layout.format(**fields)
        start = f"[    9.{adapter}00000] mlx5_core 0000:{0x11 + 0x10 * adapter:02x}:00.0"
        outputs["dmesg"] += f"{start}: firmware version: {firmware}\n{start} eth{adapter}: renamed from eth0\n"
        outputs["dmesg"] += f"{start}: 504.112 Gb/s available PCIe bandwidth (32.0 GT/s PCIe x16 link)\n"
    return outputs


def _name(host: int) -> str:
    return f"gpu{host:04}"


def _save(folder: Path, hosts: int, as_pdsh: bool) -> None:
    for host in range(hosts):
        for command, output in _outputs(host).items():
            file = folder / ("" if as_pdsh else _name(host)) / f"{command.split()[0]}.txt"
            file.parent.mkdir(exist_ok=True)
            with file.open("a") as saved:
                if as_pdsh and command != "mlnx_qos":  # whose lines have their own prompts
                    saved.write("" if host else f"$ pdsh -a {command}\n")
                    output = "".join(f"{_name(host)}: {line}\n" for line in output.splitlines())
                saved.write(output)


def measure(hosts: int, as_pdsh: bool) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        _save(Path(folder), hosts, as_pdsh)
        size = sum(file.stat().st_size for file in Path(folder).rglob("*.txt"))
        command = [sys.executable, "-m", "collector", "inspect", "--json", *sorted(Path(folder).iterdir())]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        reply = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    found = [(fault["cause"], fault["device"]) for fault in reply["faults"]]
    if found != [("firmware", _name(_OLD_FIRMWARE_AT[0]))]:
        raise SystemExit(f"inspect should find one adapter's firmware, and found {found[:5]}")
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return {"hosts": hosts, "input_mb": round(size / 1e6), "cpu_s": round(cpu_s, 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, nargs="+", default=[256, 1024], help="sizes of fleet, from 8 up")
    arguments, results = parser.parse_args(), []
    for layout in ("folders", "pdsh"):
        for hosts in arguments.hosts:
            results.append({"layout": layout, **measure(hosts, layout == "pdsh")})
            print("{layout:8} {hosts:6,} hosts {input_mb:5,} MB {cpu_s:6} CPU-seconds".format(**results[-1]))
    print(json.dumps(results))


if __name__ == "__main__":
    main()
