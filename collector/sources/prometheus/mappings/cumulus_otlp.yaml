# Cumulus Linux's OpenTelemetry export. The switch must be set to send its switch-priority and PHY statistics.
version: 1
rank: 1
groups:
  - prefix: nvswitch_interface_
    device: ["{net_host_name}", "{host_name}", "{instance}"]
    port: "{interface}"
    skip: {interface: '(lo|vlan|vxlan|bond|br|peerlink|mgmt).*|.*\.[0-9]+'}
    map:
      oper_state: {name: oper_up, values: {1: 1, 2: 0, 8: 0, "*": null}}
      flags: {name: admin_up, bit: 0}
      oper_aggregate_speed: {name: speed_gbps, scale: 1.0e-9}
      number_of_lanes: lanes
      carrier_down_changes_total: link_downs
      if_in_octets: rx_bytes
      ether_stats_octets: rx_bytes
      if_out_octets: tx_bytes
      if_in_ucast_pkts: rx_packets
      if_out_ucast_pkts: tx_packets
      if_in_discards: rx_discards
      if_out_discards: tx_discards
      dot3_stats_fcs_errors: crc_errors
      dot3_stats_symbol_errors: symbol_errors
      sp_rx_pause: pfc_rx_frames_p{sp}
      sp_tx_pause: pfc_tx_frames_p{sp}
      sp_rx_pause_duration: pfc_rx_pause_us_p{sp}
      sp_tx_pause_duration: pfc_tx_pause_us_p{sp}
      tc_tx_ecn_marked_tc: {name: ecn_marked_packets, sum: true, over: tc}
      phy_stats_phy_received_bits: fec_received_bits
      phy_stats_phy_corrected_bits: fec_corrected_bits
      phy_stats_phy_effective_errors: effective_errors
