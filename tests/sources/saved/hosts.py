"""What a host's RDMA tools print."""


def guid(host, adapter):
    return f"a088c203{host:04x}{adapter:04x}"


def ibstat(host=1, adapters=2, firmware=None, down=(), ports=1, rate=400):
    """`firmware` is by adapter, and `down` has pairs of an adapter and a port."""
    lines = []
    for adapter in range(adapters):
        version = (firmware or {}).get(adapter, "28.43.1014")
        lines += [f"CA 'mlx5_{adapter}'", "\tCA type: MT4129", f"\tFirmware version: {version}"]
        lines.append(f"\tNode GUID: 0x{guid(host, adapter)}")
        for port in range(1, ports + 1):
            state, physical = ("Down", "Polling") if (adapter, port) in down else ("Active", "LinkUp")
            lines += [f"\tPort {port}:", f"\t\tState: {state}", f"\t\tPhysical state: {physical}", f"\t\tRate: {rate}"]
            lines += ["\t\tBase lid: 7", "\t\tSM lid: 1", "\t\tLink layer: InfiniBand"]
    return "\n".join(lines) + "\n"


def devinfo(host=1, adapters=2, mtus=None, verbose=False):
    text = ""
    for adapter in range(adapters):
        digits = guid(host, adapter)
        text += (
            f"hca_id:\tmlx5_{adapter}\n\ttransport:\t\t\tInfiniBand (0)\n\tfw_ver:\t\t\t\t28.43.1014\n"
            f"\tnode_guid:\t\t\t{':'.join(digits[at : at + 4] for at in range(0, 16, 4))}\n"
            "\tvendor_id:\t\t\t0x02c9\n\tvendor_part_id:\t\t\t4129\n\tboard_id:\t\t\tMT_0000000838\n"
            "\t\tport:\t1\n\t\t\tstate:\t\t\tPORT_ACTIVE (4)\n\t\t\tmax_mtu:\t\t4096 (5)\n"
            f"\t\t\tactive_mtu:\t\t{(mtus or {}).get(adapter, 4096)} (5)\n\t\t\tlink_layer:\t\tEthernet\n"
        )
        more = (
            "\t\t\tactive_width:\t\t4X (2)\n\t\t\tactive_speed:\t\t100.0 Gbps (128)\n\t\t\tphys_state:\t\tLINK_UP (5)\n"
        )
        text += more * verbose + "\n"
    return text


def statistics(**counters):
    counters = {"rx_bytes_phy": 1000, "rx_crc_errors_phy": 0} | counters
    return "NIC statistics:\n" + "".join(f"     {name}: {count}\n" for name, count in counters.items())


def twice(earlier, later, command="ethtool -S eth2"):
    return "".join(
        f"root@gpu1:~# date -Is\n2026-03-09T10:0{minute}:00+00:00\nroot@gpu1:~# {command}\n{output}"
        for minute, output in ((0, earlier), (5, later))
    )
