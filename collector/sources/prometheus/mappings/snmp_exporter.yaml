# The if_mib module, and EtherLike-MIB where a module walks it by ifName. SNMP has no FEC or PFC counters.
version: 1
rank: 6
groups:
  - port: ["{ifName}", "{ifDescr}"]
    skip:
      # Bundles and virtual interfaces would repeat the faults of their members.
      ifName: &virtual '(?i)(lo|loopback|nu|null|vl|vlan|vxlan|vni|tu|tunnel|irb|bond|lag|ae|po|port-?channel|bundle-ether|system|br_?|eth-trunk|vlanif|vlan-interface|(bridge|route)-aggregation)[0-9._-]*|br_default|peerlink.*|.*\.[0-9]+'
      ifDescr: *virtual
    map:
      ifType_info:
        name: virtual
        like:
          ifType: ieee8023adLag|propVirtual|propMultiplexor|l2vlan|l3ipvlan|softwareLoopback|tunnel|mplsTunnel|bridge
      ifOperStatus:
        - {name: oper_up, values: {1: 1, 4: null, "*": 0}}
        - {name: description, label: ifAlias}
      ifAdminStatus: {name: admin_up, values: {1: 1, "*": 0}}
      ifMtu: {name: mtu, blanks: [0]}
      ifHighSpeed: {name: speed_gbps, scale: 0.001}
      # The exporter wraps 64-bit counters at 2^53, so that a double holds them.
      ifHCInOctets: {name: rx_bytes, width: 53}
      ifHCOutOctets: {name: tx_bytes, width: 53}
      ifHCInUcastPkts: {name: rx_packets, width: 53}
      ifHCOutUcastPkts: {name: tx_packets, width: 53}
      ifInDiscards: {name: rx_discards, width: 32}
      ifOutDiscards: {name: tx_discards, width: 32}
      dot3StatsFCSErrors: {name: crc_errors, width: 32}
      dot3StatsSymbolErrors: {name: symbol_errors, width: 32}
      ifInErrors: {name: crc_errors, width: 32}
