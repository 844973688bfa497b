# SONiC, by the tables of its Redis databases. Timestamps are the time of sending, up to a second after the poll.
version: 1
encoding: json_ietf
timestamps: read

subscribe:
  counters:
    target: COUNTERS_DB
    paths:
      - /COUNTERS/Ethernet*
      - /COUNTERS/Ethernet*/Queues
      - /COUNTERS/Ethernet*/Pfcwd
  ports:
    target: APPL_DB
    paths:
      - /PORT_TABLE
      - /LLDP_ENTRY_TABLE
  optics:
    target: STATE_DB
    paths:
      - /TRANSCEIVER_INFO
      - /TRANSCEIVER_DOM_SENSOR
      - /TRANSCEIVER_DOM_THRESHOLD
  firmware:
    target: STATE_DB
    paths:
      - /TRANSCEIVER_FIRMWARE_INFO
  running:
    target: STATE_DB
    paths:
      - /PORT_TABLE
  qos:
    target: CONFIG_DB
    paths:
      - /PORT_QOS_MAP
      - /DSCP_TO_TC_MAP
      - /TC_TO_PRIORITY_GROUP_MAP
      - /TC_TO_QUEUE_MAP
      - /QUEUE
      - /WRED_PROFILE

leaves:
  # Under the wildcard, ports may go by the vendor's alias.
  - under:
      - /COUNTERS/Ethernet*/{alias}
      - /COUNTERS/{alias}
    map:
      SAI_PORT_STAT_IF_IN_OCTETS: rx_bytes
      SAI_PORT_STAT_IF_OUT_OCTETS: tx_bytes
      SAI_PORT_STAT_IF_IN_UCAST_PKTS: {name: rx_packets, sum: true}
      SAI_PORT_STAT_IF_IN_NON_UCAST_PKTS: {name: rx_packets, sum: true}
      SAI_PORT_STAT_IF_OUT_UCAST_PKTS: {name: tx_packets, sum: true}
      SAI_PORT_STAT_IF_OUT_NON_UCAST_PKTS: {name: tx_packets, sum: true}
      SAI_PORT_STAT_IF_IN_DISCARDS: rx_discards
      SAI_PORT_STAT_IF_OUT_DISCARDS: tx_discards
      SAI_PORT_STAT_ETHER_STATS_CRC_ALIGN_ERRORS: crc_errors
      SAI_PORT_STAT_IF_IN_ERRORS: crc_errors  # wider: also runts and oversized frames
      SAI_PORT_STAT_IF_IN_FEC_CORRECTED_BITS: fec_corrected_bits
      SAI_PORT_STAT_IF_IN_FEC_SYMBOL_ERRORS: fec_corrected_symbols
      SAI_PORT_STAT_IF_IN_FEC_CORRECTABLE_FRAMES: fec_corrected_codewords
      SAI_PORT_STAT_IF_IN_FEC_NOT_CORRECTABLE_FRAMES: fec_uncorrectable_codewords
      SAI_PORT_STAT_IF_IN_FEC_CODEWORD_ERRORS_S{bin}: fec_bin_{bin}
      SAI_PORT_STAT_PFC_{priority}_RX_PKTS: pfc_rx_frames_p{priority}
      SAI_PORT_STAT_PFC_{priority}_TX_PKTS: pfc_tx_frames_p{priority}
      SAI_PORT_STAT_PFC_{priority}_RX_PAUSE_DURATION_US: pfc_rx_pause_us_p{priority}
      SAI_PORT_STAT_PFC_{priority}_TX_PAUSE_DURATION_US: pfc_tx_pause_us_p{priority}
      # EST_PORT_STAT_PFC_*_DURATION_US is left out: it counts a whole poll as paused if one frame came.
      SAI_PORT_STAT_PAUSE_RX_PKTS: pause_rx_frames
      SAI_PORT_STAT_PAUSE_TX_PKTS: pause_tx_frames

  - under: /COUNTERS/Ethernet*/Queues/{alias}:{queue}
    map:
      SAI_QUEUE_STAT_WRED_ECN_MARKED_PACKETS: {name: ecn_marked_packets, sum: true}

  - under: /COUNTERS/Ethernet*/Pfcwd/{alias}:{queue}
    map:
      PFC_WD_QUEUE_STATS_DEADLOCK_DETECTED: {name: pfc_watchdog_events, sum: true}

  # What a port runs at. APPL_DB, below, has what it is set to.
  - under: /PORT_TABLE/{port}
    target: STATE_DB
    map:
      speed: {name: speed_gbps, scale: 0.001}
      fec: {name: fec, values: {none: 0, "*": null}}
      admin_status: null  # the kernel's copy
      mtu: null

  - under: /PORT_TABLE/{port}
    map:
      admin_status: {name: admin_up, values: {up: 1, down: 0}}
      oper_status: {name: oper_up, values: {up: 1, down: 0}}
      speed: {name: speed_gbps, scale: 0.001}
      fec: {name: fec, values: {none: 0, "*": null}, also: [fec_mode]}  # `rs` does not say which code; speed and lanes do
      mtu: mtu
      lanes: {name: lanes, count: true}
      index: cage
      subport: subport
      flap_count: link_transitions  # it rises at each change of state, up or down
      alias: alias
      description: description

  - under: /LLDP_ENTRY_TABLE/{port}
    map:
      lldp_rem_sys_name: neighbor_device
      lldp_rem_port_id: neighbor_port
      lldp_rem_port_desc: neighbor_port_description

  - under: /TRANSCEIVER_FIRMWARE_INFO/{port}
    map:
      active_firmware: module_firmware

  - under: /TRANSCEIVER_INFO/{port}
    map:
      serial: module_serial
      manufacturer: module_vendor
      model: module_part_number
      active_firmware: module_firmware  # releases without the table above
      media_lane_count: module_lane_count
      specification_compliance:  # an active cable may be copper or fibre
        name: medium
        values: {passive_copper_media_interface: 1, sm_media_interface: 3, nm_850_media_interface: 3, "*": null}

  - under: /TRANSCEIVER_DOM_SENSOR/{port}
    map:
      temperature: module_temp_c
      rx{lane}power: rx_power_dbm_lane{lane}
      tx{lane}power: tx_power_dbm_lane{lane}

  - under: /TRANSCEIVER_DOM_THRESHOLD/{port}
    map:
      rxpowerlowwarning: rx_power_low_dbm
      txpowerlowwarning: tx_power_low_dbm
      temphighwarning: module_temp_high_c

  - under: /PORT_QOS_MAP/{port}
    map:
      pfc_enable: pfc
      dscp_to_tc_map: dscp_classifier
      dot1p_to_tc_map: pcp_classifier
      tc_to_pg_map: priority_map
      tc_to_queue_map: queue_map

  - under: /
    map:
      DSCP_TO_TC_MAP/{map}/{key}: dscp_class
      TC_TO_PRIORITY_GROUP_MAP/{map}/{key}: class_priority
      TC_TO_QUEUE_MAP/{map}/{key}: class_queue
      QUEUE/{port}|{queue}/wred_profile: queue_profile
      WRED_PROFILE/{map}/ecn: profile_ecn
