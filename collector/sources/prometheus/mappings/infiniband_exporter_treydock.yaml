# github.com/treydock/infiniband_exporter. Counters carry only a GUID; the names are in the _info series.
version: 1
rank: 4
groups:
  - prefix: infiniband_switch_
    node: {guid: "{guid}", description: "{switch}", kind: switch, port: "{port}"}
    peer: &uplink {guid: "{uplink_guid}", description: "{uplink}", kind: "{uplink_type}", port: "{uplink_port}"}
    map: &counters
      port_symbol_error_total: {name: symbol_errors, width: 16, saturates: true}
      port_receive_errors_total: {name: crc_errors, width: 16, saturates: true}
      port_link_downed_total: {name: link_downs, width: 8, saturates: true}
      port_transmit_discards_total: {name: tx_discards, width: 16, saturates: true}
      port_transmit_wait_total: {name: xmit_wait_ticks, width: 32, saturates: true}
      port_receive_data_bytes_total: rx_bytes
      port_transmit_data_bytes_total: tx_bytes
      port_receive_packets_total: rx_packets
      port_transmit_packets_total: tx_packets
      port_rate_bytes_per_second: {name: speed_gbps, scale: 8.0e-9}
      uplink_info: [peer, infiniband]
      info: []

  - prefix: infiniband_hca_
    node: {guid: "{guid}", description: "{hca}", kind: adapter, port: "{port}"}
    peer: *uplink
    map: *counters
