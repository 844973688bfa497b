# gNMIc's Prometheus output, over the OpenConfig models and Cumulus's additions. States need `strings-as-labels`.
version: 1
rank: 1
groups:
  - prefix: interfaces_interface_
    any_prefix: true
    device: "{source}"
    port: ["{interface_name}", "{interface_interface_id}"]
    skip:
      # Bundles and virtual interfaces would repeat the faults of their members.
      interface_name: &virtual '(?i)(lo|loopback|null|vlan|vxlan|vni|tunnel|irb|bond|lag|ae|port-?channel|bundle-ether|system|br_?)[0-9._-]*|br_default|peerlink.*'
      interface_interface_id: *virtual
    map:
      state_counters_in_octets: rx_bytes
      state_counters_out_octets: tx_bytes
      state_counters_in_pkts: rx_packets
      state_counters_out_pkts: tx_packets
      state_counters_in_unicast_pkts: rx_packets
      state_counters_out_unicast_pkts: tx_packets
      state_counters_in_discards: rx_discards
      state_counters_out_discards: tx_discards
      state_counters_in_fcs_errors: crc_errors
      state_counters_link_transitions: link_transitions
      state_counters_carrier_transitions: link_transitions
      state_oper_status:
        - {name: oper_up, label: oper_status, values: {UP: 1, ACTIVE: 1, UNKNOWN: null, "": null, "*": 0}}
        # A processor has made a number of it: 1 for up, as SNMP has it too.
        - {name: oper_up, when: {oper_status: ""}, values: {1: 1, "*": 0}}
      state_admin_status:
        - {name: admin_up, label: admin_status, values: {UP: 1, DOWN: 0, TESTING: 0}}
        - {name: admin_up, when: {admin_status: ""}, values: {1: 1, "*": 0}}
      state_mtu: {name: mtu, blanks: [0]}
      state_description: {name: description, label: description}
      ethernet_state_negotiated_port_speed:
        name: speed_gbps
        label: negotiated_port_speed
        values: &speeds
          {SPEED_1GB: 1, SPEED_10GB: 10, SPEED_25GB: 25, SPEED_40GB: 40, SPEED_50GB: 50, SPEED_100GB: 100,
           SPEED_200GB: 200, SPEED_400GB: 400, SPEED_800GB: 800, SPEED_1600GB: 1600}
      ethernet_state_port_speed: {name: speed_gbps, label: port_speed, values: *speeds}
      ethernet_state_counters_in_crc_errors: crc_errors
      ethernet_state_counters_in_symbol_error: symbol_errors
      ethernet_state_counters_in_mac_pause_frames: pause_rx_frames
      ethernet_state_counters_out_mac_pause_frames: pause_tx_frames
      ethernet_state_counters_fec_corrected_blocks: fec_corrected_codewords
      ethernet_state_counters_fec_uncorrectable_blocks: fec_uncorrectable_codewords
      ethernet_state_pre_fec_ber_instant: pre_fec_ber
      output_queues_queue_state_ecn_marked_pkts: {name: ecn_marked_packets, sum: true, over: queue_name}
      neighbors_neighbor_state_system_name: {name: neighbor_device, label: system_name}
      neighbors_neighbor_state_port_id: {name: neighbor_port, label: port_id}
      # Cumulus
      phy_state_received_bits: fec_received_bits
      phy_fec_state_corrected_bits: fec_corrected_bits
      phy_fec_state_rs_fec_uncorrectable_blocks: fec_uncorrectable_codewords
      switch_priority_state_counters_in_pause_pkts: pfc_rx_frames_p{switch_priority_priority}
      switch_priority_state_counters_out_pause_pkts: pfc_tx_frames_p{switch_priority_priority}
      switch_priority_state_in_pause_duration: pfc_rx_pause_us_p{switch_priority_priority}
      switch_priority_state_out_pause_duration: pfc_tx_pause_us_p{switch_priority_priority}
      # Arista
      ethernet_phys_phy_ingress_fec_state_corrected_codewords: {name: fec_corrected_codewords, sum: true, over: phy_index}
      ethernet_phys_phy_ingress_fec_state_uncorrected_codewords:
        {name: fec_uncorrectable_codewords, sum: true, over: phy_index}
      ethernet_pfc_priorities_priority_state_in_frames: pfc_rx_frames_p{priority_index}
      ethernet_pfc_priorities_priority_state_out_frames: pfc_tx_frames_p{priority_index}

advice:
  - {lacks: .*state_oper_status, flag: "`strings-as-labels: true` in its output", shows: links that are down, worth: 90}
