"""Small sysfs trees and stand-ins for a host's programs."""

from tests.inspecting import judge, read_output

INFINIBAND_PORT = {
    "link_layer": "InfiniBand",
    "state": "4: ACTIVE",
    "phys_state": "5: LinkUp",
    "rate": "400 Gb/sec (4X NDR)",
    **{f"counters/{name}": 0 for name in ("symbol_error", "port_rcv_errors", "link_downed", "port_rcv_data")},
}


def write(folder, files):
    """Each file appears whole, as it does to a reader of sysfs."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.with_name("new").write_text(f"{content}\n")
        path.with_name("new").replace(path)
    return folder


def add_infiniband(root, device="mlx5_0", port=1, **counters):
    files = INFINIBAND_PORT | {f"counters/{name}": count for name, count in counters.items()}
    return write(root / f"class/infiniband/{device}/ports/{port}", files)


def add_netdev(root, name, **files):
    basics = {"device/vendor": "0x15b3", "type": 1, "flags": "0x1003", "operstate": "up", "speed": 400_000}
    return write(root / f"class/net/{name}", basics | {"carrier_down_count": 1, "statistics/rx_bytes": 7} | files)


def add_roce(root, device="mlx5_0", netdev="eth0", **counters):
    write(root / f"class/infiniband/{device}", {f"device/net/{netdev}/dev_port": 0})
    add_netdev(root, netdev)
    return write(add_infiniband(root, device, **counters), {"link_layer": "Ethernet"})


def add_program(folder, name, script):
    write(folder, {name: f"#!/bin/sh\n{script}"})
    (folder / name).chmod(0o755)


def only(text):
    (reading,) = read_output(text, "saved")
    return reading


def verdict_of(reading):
    return verdicts_of([reading])[0]


def verdicts_of(readings):
    return [(each.verdict.name.lower(), " | ".join(reason for _, reason in each.reasons)) for each in judge(readings)]
