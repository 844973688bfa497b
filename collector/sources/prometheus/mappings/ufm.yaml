# UFM Telemetry's and NMX-T's text, under the names of both the primary and the secondary instance.
# Its BERs cover all the time since the last clear, so the counts of bits go before them. Data is in bytes.
version: 1
rank: 1
groups:
  - node:
      guid: ["{Node_GUID}", "{node_guid}", "{port_guid}"]
      description: "{node_description}"
      port: ["{Port_Number}", "{port_num}"]
    peer: {guid: "{link_partner_node_guid}", description: "{link_partner_description}", port: "{link_partner_port_num}"}
    skip:
      node_description: .*Aggregation Node.*
      link_partner_description: .*Aggregation Node.*
      port_type: (?i)aggr.*  # XDR gives each plane, and their sum
    map:
      PortRcvErrorsExtended: crc_errors
      PortRcvErrors: crc_errors
      phy_symbol_errors: symbol_errors
      Symbol_Errors: symbol_errors
      SymbolErrorCounterExtended: symbol_errors
      phy_effective_errors: effective_errors
      Effective_Errors: effective_errors
      raw_ber: pre_fec_ber
      Total_Raw_BER: pre_fec_ber
      eff_ber: effective_ber
      Effective_BER: effective_ber
      Symbol_BER: symbol_ber
      Time_since_last_clear_Min: {name: ber_window_s, scale: 60, blanks: [0]}
      phy_received_bits: fec_received_bits
      phy_raw_errors_lane{lane}: fec_corrected_bits_lane{lane}
      Raw_Errors_Lane_{lane}: fec_corrected_bits_lane{lane}
      hist{bin}: fec_bin_{bin}
      PortRcvDataExtended: rx_bytes
      PortXmitDataExtended: tx_bytes
      PortRcvPktsExtended: rx_packets
      PortXmitPktsExtended: tx_packets
      PortXmitWaitExtended: xmit_wait_ticks
      PortXmitDiscardsExtended: tx_discards
      PortXmitDiscards: tx_discards
      # Words are labels of every series, so one of them is enough to read those.
      link_down_counter: &flaps
        - link_downs
        - peer
        - {name: module_serial, label: Cable_SN, values: {NA: null}}
        - {name: module_vendor, label: cable_vendor, values: {NA: null}}
        - {name: module_part_number, label: Cable_PN, values: {NA: null}}
        - {name: module_firmware, label: cable_fw_version, values: {NA: null}}
        - {name: module_temp_c, label: Module_Temperature}
        - name: speed_gbps
          text: "{link_width_active} {link_speed_active}"
          values: {4x EDR: 100, 2x HDR: 100, 4x HDR: 200, 2x NDR: 200, 4x NDR: 400, 2x XDR: 400, 4x XDR: 800}
        - {name: oper_up, label: logical_state, values: {DWN: 0, Down: 0, INI: 1, ARM: 1, ACT: 1, Active: 1, 1: 0, 4: 1}}
      Link_Down: *flaps
      LinkDownedCounterExtended: *flaps
      Link_Down_IB: *flaps
      phy_state:
        - {name: oper_up, values: {0: null, 5: 1, 6: 1, "*": 0}}
        - {name: admin_up, values: {0: null, 3: 0, "*": 1}}
      logical_state:
        - {name: oper_up, values: {1: 0, 2: 1, 3: 1, 4: 1, "*": null}}
        - {name: subnet_active, values: {2: 0, 3: 0, 4: 1, "*": null}}
      cable_temperature: module_temp_c
      Module_Temperature: module_temp_c
