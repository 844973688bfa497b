# github.com/vinted/sonic-exporter
version: 1
rank: 1
groups:
  - prefix: sonic_interface_
    port: "{device}"
    skip: {device: '(PortChannel|Vlan|Loopback|eth)[0-9].*|.*\.[0-9]+'}
    map:
      operational_status: oper_up
      admin_status: admin_up
      speed_bytes: {name: speed_gbps, scale: 8.0e-9, blanks: [0]}
      mtu_bytes: {name: mtu, blanks: [0]}
      info: {name: description, label: description}
      receive_bytes_total: rx_bytes
      transmit_bytes_total: tx_bytes
      receive_packets_total: {name: rx_packets, sum: true, over: method}
      transmit_packets_total: {name: tx_packets, sum: true, over: method}
      # Discards and pause frames share these two with the errors.
      receive_errs_total:
        - {name: crc_errors, when: {type: error}}
        - {name: rx_discards, when: {type: discard}}
      transmit_errs_total: {name: tx_discards, when: {type: discard}}
      optic_receive_power_dbm:
        - {name: "rx_power_dbm_lane{unit}", like: {unit: .+}, counts_from: 1}
        - {name: rx_power_dbm, when: {unit: ""}}
      optic_transmit_power_dbm:
        - {name: "tx_power_dbm_lane{unit}", like: {unit: .+}, counts_from: 1}
        - {name: tx_power_dbm, when: {unit: ""}}
