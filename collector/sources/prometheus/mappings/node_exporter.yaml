# The netclass, infiniband and dmi collectors, and ethtool and pcidevice, which are off by default.
# The kernel's own traffic counters are left out: they miss RDMA, so a busy port would look idle.
version: 1
rank: 2
groups:
  - prefix: node_ethtool_
    on_host: true
    port: "{device}"
    skip: &virtual
      # IP over InfiniBand, bonds, VLANs and virtual functions would repeat their port's faults.
      device: 'lo|(veth|br|virbr|vmbr|vnet|docker|podman|cni|cali|cilium|eni|gke|azv|lx[cd]|q(vo|vb|br)|fw(br|pr|ln)|flannel|kube|weave|tun|tap|vxlan|genev|gre|erspan|sit|ip6|ip_vti|ovs|wg|tailscale|dummy|nodelocal|ifb|bond|team|vlan|vrf|macvlan|ipvlan|usb|enx|idrac|bmc|tmfifo|ib|pf[0-9]+(vf|hpf|sf)|swid).*|mgmt|[0-9a-f]{12,15}(_[ch])?|.*\.[0-9]+|e[nt].*[0-9]v[0-9]+'
    map:
      info:
        - {name: pci_address, label: bus_info, like: {bus_info: '[0-9a-f]{4,5}:.*'}}
        # mlx5 gives `28.43.2026 (MT_0000000838)`. An RDMA device's own files have the same, and count first.
        - {name: firmware, label: firmware_version, part: '^([^ ]+)', fallback: true}
        - {name: board, label: firmware_version, part: '\((\w+)\)$', fallback: true}
        - {name: driver, label: version}
      # mlx5
      received_bytes_phy: rx_bytes
      transmitted_bytes_phy: tx_bytes
      received_packets_phy: rx_packets
      transmitted_packets_phy: tx_packets
      received_discards_phy: rx_discards
      transmitted_discards_phy: tx_discards
      received_crc_errors_phy: crc_errors
      link_down_events_phy: link_downs
      received_bits_phy: fec_received_bits
      received_pcs_symbol_err_phy: symbol_errors
      received_symbol_err_phy: symbol_errors
      received_corrected_bits_phy: fec_corrected_bits
      received_err_lane_{lane}_phy: fec_corrected_bits_lane{lane}
      transmitted_pause_storm_error_events: pfc_watchdog_events
      received_prio{priority}_discards: rx_discards_p{priority}
      received_prio{priority}_pause: pfc_rx_frames_p{priority}
      transmitted_prio{priority}_pause: pfc_tx_frames_p{priority}
      received_prio{priority}_pause_duration: pfc_rx_pause_us_p{priority}
      transmitted_prio{priority}_pause_duration: pfc_tx_pause_us_p{priority}
      received_global_pause: pause_rx_frames
      transmitted_global_pause: pause_tx_frames
      received_global_pause_duration: pause_rx_us
      transmitted_global_pause_duration: pause_tx_us
      # bnxt_en
      received_total_frames: rx_packets
      transmitted_total_frames: tx_packets
      received_fcs_err_frames: crc_errors
      received_stat_discard: rx_discards
      transmitted_stat_discard: tx_discards
      link_down_events: link_downs
      received_pcs_symbol_err: symbol_errors
      received_corrected_bits: fec_corrected_bits
      received_fec_corrected_blocks: fec_corrected_codewords
      received_fec_uncorrectable_blocks: fec_uncorrectable_codewords
      received_pfc_ena_frames_pri{priority}: pfc_rx_frames_p{priority}
      transmitted_pfc_ena_frames_pri{priority}: pfc_tx_frames_p{priority}
      pfc_pri{priority}_received_duration_us: pfc_rx_pause_us_p{priority}
      pfc_pri{priority}_transmitted_duration_us: pfc_tx_pause_us_p{priority}
      # Most other drivers
      received_crc_errors: crc_errors

  - prefix: node_network_
    on_host: true
    port: "{device}"
    skip: *virtual
    lists: netdevs
    map:
      # A netdev that moves into a container takes its series along, and its RDMA device stays.
      up: {name: oper_up, fallback: true}
      mtu_bytes: mtu
      flags: {name: admin_up, bit: 0}
      speed_bytes: {name: speed_gbps, scale: 8.0e-9, fallback: true}
      carrier_down_changes_total: {name: link_downs, width: 32}
      carrier_changes_total: {name: link_transitions, width: 32}

  - prefix: node_infiniband_
    on_host: true
    adapter: "{device}"
    port: ["{port}", "1"]
    skip: {device: '.*_bond_?[0-9]+'}  # it would repeat its members' faults
    lists: adapters
    map:
      info:
        - {name: board, label: board_id}
        - {name: firmware, label: firmware_version}
        - {name: model, label: hca_type}
        # The PCI ids of NVIDIA's virtual functions
        - {name: virtual, like: {hca_type: 'MT(4100|411[468]|412[0246]|41683)'}}
      physical_state_id:
        - {name: oper_up, values: {0: null, 5: 1, 6: 1, "*": 0}}
        - {name: admin_up, values: {0: null, 3: 0, "*": 1}}
        - {name: virtual, like: {device: '(roce|ib|iw)[opsP].*[0-9]v[0-9]+'}}
        # The exporter has no link layer, but many names show it.
        - {name: link_layer, text: ethernet, like: {device: '(bnxt_re|irdma|ionic|roce|erdma|rxe).*'}, fallback: true}
        - {name: link_layer, text: infiniband, like: {device: 'ib[opsP][0-9].*'}, fallback: true}
      state_id: {name: subnet_active, values: {2: 0, 3: 0, 4: 1, 5: 1, "*": null}}
      rate_bytes_per_second: {name: speed_gbps, scale: 8.0e-9}
      link_downed_total: {name: link_downs, width: 8, saturates: true}
      symbol_error_total: {name: symbol_errors, width: 16, saturates: true}
      port_errors_received_total: {name: crc_errors, width: 16, saturates: true}
      port_discards_transmitted_total: {name: tx_discards, width: 16, saturates: true}
      port_discards_received_total: rx_discards
      port_transmit_wait_total: {name: xmit_wait_ticks, width: 32, saturates: true}
      # Already bytes. The blank is a 32-bit count of words that has stuck.
      port_data_received_bytes_total: {name: rx_bytes, blanks: [17179869180]}
      port_data_transmitted_bytes_total: {name: tx_bytes, blanks: [17179869180]}
      port_packets_received_total: rx_packets
      port_packets_transmitted_total: tx_packets
      np_cnp_packets_sent_total: cnp_sent
      rp_cnp_packets_handled_total: cnp_handled
      rp_cnp_ignored_packets_received_total: cnp_ignored
      out_of_sequence_packets_received_total: out_of_sequence
      packet_sequence_errors_total: packet_seq_errors
      local_ack_timeout_errors_total: ack_timeouts

  - on_host: true
    only: {collector: infiniband}
    map:
      node_scrape_collector_success: {name: lists_adapters, blanks: [0]}

  # A host has hundreds of PCI functions. Here `device` is the slot.
  - prefix: node_pcidevice_
    port: "{segment}:{bus}:{device}.{function}"
    on_host: true
    every_s: 300
    map:
      info:
        - {name: pci_class, label: class_id}
        - {name: pci_parent, text: "{parent_segment}:{parent_bus}:{parent_device}.{parent_function}"}
      current_link_transfers_per_second: {name: pci_speed, scale: 1.0e-9}
      current_link_width: pci_width
      max_link_transfers_per_second: {name: pci_max_speed, scale: 1.0e-9}
      max_link_width: pci_max_width

  - on_host: true
    every_s: 300
    map:
      node_dmi_info:
        name: platform
        text: virtual_machine
        like: {product_name: '(?i).*(virtual|vmware|kvm|openstack|hvm domu|standard pc|google compute engine).*'}

advice:
  - {lacks: node_ethtool_.*, flag: --collector.ethtool, shows: "bit errors, CRC errors and PFC", worth: 80, for_ethernet: true}
  - {lacks: node_pcidevice_.*, flag: --collector.pcidevice (from version 1.10), shows: narrow PCIe links, worth: 40}
