# github.com/czerwonk/junos_exporter
version: 1
rank: 1
groups:
  - prefix: junos_interface_
    device: ["{target}", "{instance}"]
    port: "{name}"
    # Junos names a physical port by its medium and its place. Bundles, units and inner interfaces have other names.
    only: {name: '(et|xe|ge|mge|xle|fte)-[0-9/:]+'}
    map:
      up: [oper_up, {name: description, label: description}]
      admin_up: admin_up
      speed: {name: speed_gbps, scale: 1.0e-9, blanks: [0]}
      mtu: {name: mtu, blanks: [0]}
      receive_bytes: rx_bytes
      transmit_bytes: tx_bytes
      receive_packets_total: rx_packets
      transmit_packets_total: tx_packets
      receive_drops: rx_discards
      transmit_drops: tx_discards
      receive_errors_crc_packets: crc_errors
      fec_ccw_count: fec_corrected_codewords
      fec_nccw_count: fec_uncorrectable_codewords
      diagnostics_laser_rx_dbm:
        - {name: "rx_power_dbm_lane{lane}", like: {lane: .+}}
        - {name: rx_power_dbm, when: {lane: ""}}
      diagnostics_laser_output_dbm:
        - {name: "tx_power_dbm_lane{lane}", like: {lane: .+}}
        - {name: tx_power_dbm, when: {lane: ""}}
      diagnostics_laser_rx_low_warn_threshold_dbm: {name: rx_power_low_dbm, blanks: [0]}
      diagnostics_temp: {name: module_temp_c, blanks: [0]}
