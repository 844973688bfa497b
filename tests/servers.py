"""A made-up server's PCI tree, as lspci prints it and as sysfs has it."""

from dataclasses import dataclass, replace

from collector.model.pcie import ACS_BITS

GEN5, GEN4, GEN6 = (32, 16), (16, 16), (64, 16)
REDIRECTING = 0x1D
_TITLES = {
    "root": ("PCI bridge", "0604", "Intel Corporation Device 352a", "8086:352a", "Root Port (Slot+)"),
    "grace": ("PCI bridge", "0604", "NVIDIA Corporation Device 22b1", "10de:22b1", "Root Port (Slot+)"),
    "qemu": ("PCI bridge", "0604", "Red Hat, Inc. QEMU PCIe Root port", "1b36:000c", "Root Port (Slot+)"),
    "up": ("PCI bridge", "0604", "Broadcom / LSI PEX890xx", "1000:c030", "Upstream Port"),
    "down": ("PCI bridge", "0604", "Broadcom / LSI PEX890xx", "1000:c030", "Downstream Port (Slot+)"),
    "nic": ("Ethernet controller", "0200", "Mellanox Technologies MT2910 Family", "15b3:1021", "Endpoint"),
    "dma": ("DMA controller", "0801", "Mellanox Technologies Device 2100", "15b3:2100", "Endpoint"),
    "gpu": ("3D controller", "0302", "NVIDIA Corporation GH100", "10de:2330", "Endpoint"),
    "disk": ("Non-Volatile memory controller", "0108", "Micron Technology Inc Device 51c3", "1344:51c3", "Endpoint"),
}


@dataclass(frozen=True)
class Part:
    kind: str
    below: str = ""  # the bus that a bridge leads to
    best: tuple = GEN5
    link: tuple = GEN5
    acs: int = 0
    driver: str = "pcieport"


SERVER = {
    "20:01.0": Part("root", "21"),
    "21:00.0": Part("up", "22"),
    "22:00.0": Part("down", "23"),
    "22:01.0": Part("down", "24"),
    "22:02.0": Part("down", "25"),
    "22:03.0": Part("down", "26"),
    "23:00.0": Part("nic", driver="mlx5_core"),
    "24:00.0": Part("nic", driver="mlx5_core"),
    "25:00.0": Part("gpu", driver="nvidia"),
    "26:00.0": Part("disk", driver="nvme"),
}
ON_A_ROOT_PORT = {"22:00.0": Part("root", "23"), "23:00.0": Part("nic", driver="mlx5_core")}


def changed(parts, *addresses, **fields):
    return parts | {address: replace(parts[address], **fields) for address in addresses}


def lspci(parts, flags="", keep=None):
    """`keep` are the words that grep looks for, beside the headings."""
    lines = []
    for address, part in parts.items():
        kind, code, name, ids, port_type = _TITLES[part.kind]
        title = (
            f"{kind} [{code}]: {name} [{ids}]"
            if "nn" in flags
            else f"{code}: {ids}"
            if "n" in flags
            else f"{kind}: {name}"
        )
        speed, width = (" (downgraded)" * (has < can) for has, can in zip(part.link, part.best, strict=True))
        acs = " ".join(name + "-+"[part.acs >> bit & 1] for bit, name in enumerate(ACS_BITS))
        body = [f"\tBus: primary={address[:2]}, secondary={part.below}, subordinate={part.below}"] * bool(part.below)
        body += ["\tControl: I/O- Mem+ BusMaster+"]
        body += (
            ["\tCapabilities: <access denied>"]
            if "denied" in flags
            else [
                f"\tCapabilities: [68] Express (v2) {port_type}, MSI 00",
                f"\t\tLnkCap:\tPort #0, Speed {part.best[0]}GT/s, Width x{part.best[1]}, ASPM L1, Exit Latency L1 <4us",
                f"\t\tLnkSta:\tSpeed {part.link[0]}GT/s{speed}, Width x{part.link[1]}{width}",
                "\t\tLnkSta2: Current De-emphasis Level: -6dB",
                "\tCapabilities: [100 v1] Advanced Error Reporting",
                *[f"\t\tACSCtl:\t{acs}"] * (bool(part.below) and part.kind != "up"),
            ]
        )
        body += [f"\tKernel driver in use: {part.driver}", ""]
        lines += [f"{'0000:' * ('D' in flags)}{address} {title}"]
        lines += [line for line in body if keep is None or any(word in line for word in keep)]
    return "\n".join(lines)


def write_sysfs(host, parts, gbps=400, config_bytes=4096, files=None):
    """Returns the host's folder. `files` are further contents, by their paths within it."""
    sysfs, folders = host / "sys", {}
    (sysfs / "bus/pci/devices").mkdir(parents=True)
    adapters = [address for address, part in parts.items() if part.kind == "nic"]
    for address, part in parts.items():
        folder = folders.get(address[:2], sysfs / "devices/pci0000:00") / f"0000:{address}"
        folders[part.below] = folder
        _, code, _, ids, _ = _TITLES[part.kind]
        contents = {"class": f"0x{code}00", "vendor": f"0x{ids[:4]}", "device": f"0x{ids[5:]}"}
        contents["uevent"] = f"DRIVER={part.driver}\nPCI_SLOT_NAME=0000:{address}"
        for which, (speed, width) in (("current", part.link), ("max", part.best)):
            contents |= {f"{which}_link_speed": f"{speed:.1f} GT/s PCIe", f"{which}_link_width": width}
        write_files(folder, contents)
        config = bytearray(4096)  # AER, and then ACS
        config[0x100:0x104], config[0x148:0x150] = b"\x01\x00\x81\x14", b"\x0d\x00\x01\x00\x5f\x00%c\x00" % part.acs
        (folder / "config").write_bytes(config[:config_bytes])
        (sysfs / "bus/pci/devices" / folder.name).symlink_to(folder)
        if address in adapters:
            adapter = sysfs / f"class/infiniband/mlx5_{adapters.index(address)}"
            state = {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "link_layer": "InfiniBand"}
            write_files(adapter / "ports/1", state | {"rate": f"{gbps} Gb/sec (4X NDR)"})
            (adapter / "device").symlink_to(folder)
    write_files(host, files or {})
    return host


def write_files(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{content}\n")
