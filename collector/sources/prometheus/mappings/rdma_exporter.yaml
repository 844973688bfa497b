# github.com/yuuki/rdma_exporter
version: 1
rank: 3
groups:
  - prefix: rdma_
    adapter: "{device}"
    port: "{port}"
    netdev: "{netdev}"
    on_host: true
    skip: {device: '.*_bond_?[0-9]+'}  # it would repeat its members' faults
    lists: adapters
    map:
      # The wire's counters come first, and so outrank those of sysfs.
      phy_rx_bits_total: fec_received_bits
      phy_rx_corrected_bits_total: fec_corrected_bits
      phy_rx_err_lane_total: fec_corrected_bits_lane{lane}
      phy_rx_pcs_symbol_err_total: symbol_errors
      phy_rx_crc_errors_total: crc_errors
      phy_link_down_events_total: link_downs
      netdev_rx_discards_phy_total: rx_discards
      netdev_prio_discards_total: rx_discards_p{priority}
      netdev_pause_storm_events_total: {name: pfc_watchdog_events, when: {severity: error}}
      roce_pfc_pause_frames_total:
        - {name: "pfc_rx_frames_p{priority}", when: {direction: rx}}
        - {name: "pfc_tx_frames_p{priority}", when: {direction: tx}}
      roce_pfc_pause_duration_total:
        - {name: "pfc_rx_pause_us_p{priority}", when: {direction: rx}}
        - {name: "pfc_tx_pause_us_p{priority}", when: {direction: tx}}
      netdev_global_pause_frames_total:
        - {name: pause_rx_frames, when: {direction: rx}}
        - {name: pause_tx_frames, when: {direction: tx}}
      netdev_global_pause_duration_total:
        - {name: pause_rx_us, when: {direction: rx}}
        - {name: pause_tx_us, when: {direction: tx}}
      symbol_error_total: {name: symbol_errors, width: 16, saturates: true}
      port_rcv_errors_total: {name: crc_errors, width: 16, saturates: true}
      link_downed_total: {name: link_downs, width: 8, saturates: true}
      port_xmit_discards_total: {name: tx_discards, width: 16, saturates: true}
      port_xmit_wait_total: {name: xmit_wait_ticks, width: 32, saturates: true}
      # Words of four bytes
      port_rcv_data_total: {name: rx_bytes, scale: 4, blanks: [4294967295]}
      port_xmit_data_total: {name: tx_bytes, scale: 4, blanks: [4294967295]}
      port_rcv_packets_total: rx_packets
      port_xmit_packets_total: tx_packets
      np_cnp_sent_total: cnp_sent
      rp_cnp_handled_total: cnp_handled
      rp_cnp_ignored_total: cnp_ignored
      out_of_sequence_total: out_of_sequence
      packet_seq_err_total: packet_seq_errors
      local_ack_timeout_err_total: ack_timeouts
      port_info:
        - {name: virtual, when: {is_vf: "true"}}
        - {name: pci_address, label: pci_addr}
        - {name: netdev, label: netdev}
        - {name: link_layer, text: infiniband, when: {link_layer: InfiniBand}}
        - {name: link_layer, text: ethernet, when: {link_layer: Ethernet}}
        - {name: oper_up, label: state, values: {DOWN: 0, INIT: 1, ARMED: 1, ACTIVE: 1, "*": null}}
        - {name: speed_gbps, label: link_speed, when: {state: ACTIVE}}
        - {name: infiniband, label: link_layer, values: {InfiniBand: 1, Ethernet: 0}}
        - {name: subnet_active, label: state, when: {link_layer: InfiniBand}, values: {INIT: 0, ARMED: 0, ACTIVE: 1}}
        - {name: admin_up, label: phys_state, when: {link_layer: InfiniBand}, values: {Disabled: 0, "*": 1}}
