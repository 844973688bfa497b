# github.com/treydock/infiniband_exporter, and SckyzO's fork, which adds a port's state.
# Counters carry only a GUID; the names are in the _info series.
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
      # It counts a lane of XDR as 250 Gb/s, where Linux and the vendor say 200.
      port_rate_bytes_per_second:
        {name: speed_gbps, scale: 8.0e-9, values: {"1.25e+11": 1.0e+11, "6.25e+10": 5.0e+10, "3.125e+10": 2.5e+10}}
      port_state: oper_up
      uplink_info: [peer, infiniband]
      info: []

  - prefix: infiniband_hca_
    node: {guid: "{guid}", description: "{hca}", kind: adapter, port: "{port}"}
    peer: *uplink
    map: *counters

advice:
  - {lacks: infiniband_hca_port_.*, flag: --collector.hca, shows: errors at the hosts' ends of cables, worth: 30}
