"""What RoCE needs of a host and its switch: a GID, one lossless class from end to end, and routes."""

from functools import partial

from collector.model.device_settings.spec import Alike, Effect, FarEnd, SettingScope, SettingSpec
from collector.model.gap_remedies import DCB, ECN, FEC_MODE, TRAFFIC_CLASS
from collector.model.roce_values import LINK_LOCAL, OFF

_LONGEST_LIST = 1024
_of_port = partial(SettingSpec, type=str, scope=SettingScope.PORT, only_on={"link_layer": "ethernet"})
_of_device = partial(SettingSpec, type=str, scope=SettingScope.DEVICE, is_optional=True)
_BOTH = Alike.ADAPTER | Alike.SWITCH
_IN_NCCL = "set `{}={{value}}` in /etc/nccl.conf, or in the jobs' environment".format
_ARP = ("arp_ignore", "arp_filter", "rp_filter")

ROWS = {
    "gids": _of_port(
        "a GID table",
        cause="gid",
        effect=Effect.LOSES_PACKETS,
        remedy="remove `NCCL_IB_GID_INDEX`, so that NCCL chooses a GID for itself",
        alike=Alike.NEVER,
        longest=_LONGEST_LIST,
    ),
    "gid_address": _of_port(
        "best GID address",
        cause="gid",
        remedy="give the port its address back, with `ip addr add ADDRESS/LENGTH dev {netdev}`",
        never_expected=(LINK_LOCAL,),
        is_optional=True,
    ),
    "nccl_config": _of_device("NCCL configuration"),
    "nccl_adapters": _of_device("NCCL_IB_HCA", longest=_LONGEST_LIST),
    "nccl_gid_index": _of_device(
        "NCCL_IB_GID_INDEX",
        cause="gid",
        remedy=_IN_NCCL("NCCL_IB_GID_INDEX"),
        alike=Alike.NEVER,
        told_by=("nccl_config",),
    ),
    "nccl_service_level": _of_device("NCCL_IB_SL"),
    "nccl_traffic_class": _of_device(
        "NCCL_IB_TC", cause="traffic_class", remedy=_IN_NCCL("NCCL_IB_TC"), alike=Alike.HOST, told_by=("nccl_config",)
    ),
    "traffic_class": _of_port(
        "forced traffic class",
        cause="traffic_class",
        effect=Effect.LOSSY,
        remedy="echo {value} > /sys/class/infiniband/{adapter}/tc/1/traffic_class",
        as_argument=lambda value: "-1" if value == OFF else value,
        never_expected=(OFF,),
        alternatives=("nccl_traffic_class", "rdma_cm_traffic_class"),
        read_with=TRAFFIC_CLASS,
    ),
    "rdma_cm_traffic_class": _of_port(
        "RDMA-CM traffic class",
        cause="traffic_class",
        remedy="cma_roce_tos -d {adapter} -t {value}",
        never_expected=("0",),
        is_optional=True,
    ),
    "trust": _of_port(
        "trust",
        cause="trust",
        effect=Effect.LOSSY,
        remedy="mlnx_qos -i {netdev} --trust {value}",
        switch_remedy="make {port} trust {value}, which on SONiC is a matter of its `dscp_to_tc_map` in PORT_QOS_MAP",
        alike=_BOTH,
        never_expected=("pcp",),
        read_with=DCB,
    ),
    # The remedies of sets and maps depend on what differs, so `engine/analysis/roce` words them.
    "dscp_map": _of_port(
        "DSCP map", cause="traffic_class", alike=_BOTH, told_by=("trust",), read_with=DCB, longest=_LONGEST_LIST
    ),
    "pfc": _of_port(
        "PFC",
        cause="pfc",
        effect=Effect.LOSSY,
        remedy="set the lossless priorities to {value} with `dcb pfc set dev {netdev}`",
        read_with=DCB,
        alike=_BOTH,
        never_expected=(OFF,),
    ),
    "global_pause": _of_port(
        "link-wide pause",
        cause="pfc",
        remedy="ethtool -A {netdev} rx {value} tx {value}",
        alike=_BOTH,
        is_optional=True,
    ),
    "peer_pfc": _of_port("PFC at its switch, by LLDP,", cause="pfc", never_expected=(OFF,), is_optional=True),
    "peer_dscp_map": _of_port(
        "DSCP map at its switch, by LLDP,",
        cause="traffic_class",
        alike=Alike.NEVER,
        is_optional=True,
        longest=_LONGEST_LIST,
    ),
    "ecn": _of_port("ECN", cause="ecn", read_with=ECN),
    "ecn_dscps": _of_port(
        "ECN marking for DSCP",
        cause="ecn",
        alike=Alike.SWITCH,
        never_expected=(OFF,),
        longest=_LONGEST_LIST,
    ),
    "fec_mode": _of_port(
        "FEC mode",
        cause="fec",
        remedy="ethtool --set-fec {netdev} encoding {value}",
        switch_remedy="set the FEC mode of {port} to {value}, which on SONiC is `config interface fec {port} MODE`"
        " with rs, fc for baser, or none",
        alike=_BOTH,
        far_end=FarEnd.SAME,
        never_expected=(OFF,),
        read_with=FEC_MODE,
    ),
    "addresses": _of_port("IPv4 addresses"),
    "netdev_master": _of_port("bond or VRF"),
    "gateway_route": _of_port(
        "route through a gateway",
        cause="route",
        effect=Effect.LOSES_PACKETS,
        remedy="add the route to the other rails that like hosts have, with"
        " `ip route add SUBNET via GATEWAY dev {netdev}`",
        never_expected=(OFF,),
        is_optional=True,
    ),
    "source_rules": _of_device("source rules", cause="route", alike=Alike.NEVER, longest=_LONGEST_LIST),
    **{name: _of_port(name, type=int) for name in _ARP},
    **{f"all_{name}": _of_device(f"{name} of all interfaces", type=int) for name in _ARP},
    "all_arp_ignore": _of_device(
        "arp_ignore",
        type=int,
        cause="route",
        remedy="sysctl -w net.ipv4.conf.all.arp_ignore={value} net.ipv4.conf.all.arp_announce=2",
        alike=Alike.NEVER,
    ),
}
