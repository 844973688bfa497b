"""What a host and its adapters are, what they run, and the size of their packets."""

from collector.model.device_settings.spec import Alike, Effect, FarEnd, SettingScope, SettingSpec

_PORT, _DEVICE = SettingScope.PORT, SettingScope.DEVICE
_ROCE_HEADERS = 96
_PAYLOADS = (256, 512, 1024, 2048, 4096)
_SET_MTU = "ip link set dev {netdev} mtu {value}"

ROWS = {
    "netdev": SettingSpec("netdev", str, _PORT),
    "pci_address": SettingSpec("PCI address", str, _PORT),
    "board": SettingSpec("board", str, _PORT),
    "model": SettingSpec("model", str, _PORT),
    "product": SettingSpec("name on the PCI bus", str, _PORT),
    "virtual_function": SettingSpec("virtual function", str, _PORT),
    "platform": SettingSpec("platform", str, _DEVICE),
    "gpu_model": SettingSpec("GPU model", str, _DEVICE),
    "gpus": SettingSpec("number of GPUs", int, _DEVICE),
    "adapters_gone": SettingSpec("list of adapters that only the boot before started", str, _DEVICE),
    "listed": SettingSpec("being on its host's list of adapters", str, _PORT),
    "lists_no_adapter": SettingSpec("empty list of adapters", str, _DEVICE),
    "shell_memlock": SettingSpec("shell's limit of locked memory", str, _DEVICE),
    "asked_by_port": SettingSpec("saved output being of chosen ports", str, _DEVICE),
    "ports_left_out": SettingSpec("list of ports that the agent leaves out", str, _DEVICE),
    "netdev_only": SettingSpec("netdev of no known adapter", str, _PORT),  # a container may take it
    "failed_reader": SettingSpec("exporter that has stopped giving the adapters", str, _DEVICE),
    # RoCE sends the largest payload that fits beside its headers.
    "mtu": SettingSpec(
        "MTU",
        int,
        _PORT,
        "mtu",
        _SET_MTU,
        steps=tuple(payload + _ROCE_HEADERS for payload in _PAYLOADS),
        switch_remedy="set the MTU of {port} to at least {value}, which on SONiC is"
        " `config interface mtu {port} {value}`",
        alike=Alike.ADAPTER | Alike.SWITCH,
        far_end=FarEnd.PASSES,
        effect=Effect.LOSES_PACKETS,
        only_on={"link_layer": "ethernet"},
    ),
    "active_mtu": SettingSpec(
        "active MTU",
        int,
        _PORT,
        "mtu",
        _SET_MTU,
        steps=_PAYLOADS,
        infiniband_remedy="raise the MTU of the switch port that {port} is cabled to, and any limit that the subnet"
        " manager sets, to {value}",
        as_argument=lambda payload: str(int(payload) + _ROCE_HEADERS),
        follows="mtu",
    ),
    "link_layer": SettingSpec(
        "link layer",
        str,
        _PORT,
        "link_layer",
        "run `mstconfig -d {adapter} set LINK_TYPE_P1={value}`, with P2 for a card's second port, and reboot",
        as_argument=lambda layer: "ETH" if layer == "ethernet" else "IB",
        is_of_the_link=True,
        alike=Alike.BOARD | Alike.RAIL | Alike.PLATFORM,
    ),
    "firmware": SettingSpec(
        "firmware",
        str,
        _PORT,
        "firmware",
        "run `mstflint -d {adapter} -i IMAGE burn` with the image of firmware {value} for its board, and reboot",
        alike=Alike.BOARD | Alike.RAIL | Alike.PLATFORM,
        is_version=True,
        slows_jobs=False,
    ),
    "driver": SettingSpec(
        "driver",
        str,
        _PORT,
        "driver",
        "install the adapter's driver {value}, reboot, and check it with `ethtool -i {netdev}`",
        alike=Alike.BOARD | Alike.RAIL | Alike.PLATFORM,
        is_version=True,
        slows_jobs=False,
    ),
    "ofed": SettingSpec(
        "OFED release",
        str,
        _DEVICE,
        "driver",
        "install OFED {value}, reboot, and check it with `ofed_info -s`",
        alike=Alike.HOST,
        is_version=True,
        slows_jobs=False,
        is_optional=True,
    ),
    "gpu_driver": SettingSpec(
        "GPU driver",
        str,
        _DEVICE,
        "driver",
        "install the GPU driver {value}, reboot, and check it with `nvidia-smi`",
        alike=Alike.HOST,
        is_version=True,
        slows_jobs=False,
        is_optional=True,
    ),
}
