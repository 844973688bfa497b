# UFM Telemetry's column titles, and what each is read as. Letter case and punctuation do not count, and {n} is a lane
# or a bin. Of several titles for one name, the first that the reply has is used.
timestamp: timestamp
node_guid: node_guid
source_id: node_guid
port_num: port_number
Port_Number: port_number
Port: port_number
port_guid: port_guid
port_label: port_label
port_type: port_type
node_description: node_description
link_partner_node_guid: peer_guid
link_partner_port_num: peer_port_number
link_partner_description: peer_description
Cable_SN: module_serial
cable_vendor: module_vendor
Cable_PN: module_part_number
cable_fw_version: module_firmware
cable_type: cable_type

phy_state: physical_state
logical_state: port_state
Phy_Manager_State:
  name: oper_up
  values: {"3": 1, active: 1, linkup: 1, "2": 0, polling: 0, "*": null}
link_speed_active: lane_speed
link_width_active: width
Active_FEC: fec_mode
fec_mode_active: fec_mode

raw_ber: pre_fec_ber
Total_Raw_BER: pre_fec_ber
eff_ber: effective_ber
Effective_BER: effective_ber
Symbol_BER: symbol_ber
Time_since_last_clear_Min: {name: ber_window_s, scale: 60}
phy_received_bits: fec_received_bits
phy_corrected_bits: fec_corrected_bits
phy_raw_errors_lane{n}: fec_corrected_bits_lane{n}
Raw_Errors_Lane_{n}: fec_corrected_bits_lane{n}
hist{n}: fec_bin_{n}
phy_effective_errors: effective_errors
Effective_Errors: effective_errors
# Some adapters leave the extended symbol error counter at zero.
phy_symbol_errors: symbol_errors
Symbol_Errors: symbol_errors
SymbolErrorCounter: symbol_errors
SymbolErrorCounterExtended: symbol_errors

link_down_counter: link_downs
Link_Down: link_downs
LinkDownedCounterExtended: link_downs
LinkDownedCounter: link_downs
Link_Down_IB: link_downs
PortRcvErrorsExtended: crc_errors
PortRcvErrors: crc_errors
PortXmitDiscardsExtended: tx_discards
PortXmitDiscards: tx_discards
PortXmitWaitExtended: xmit_wait_ticks
PortXmitWait: xmit_wait_ticks
# UFM has turned InfiniBand's 4-byte words into bytes already.
PortXmitDataExtended: tx_bytes
PortRcvDataExtended: rx_bytes
PortXmitPktsExtended: tx_packets
PortRcvPktsExtended: rx_packets

Module_Temperature: module_temp_c
cable_temperature: module_temp_c
rx_power_lane{n}: rx_power_dbm_lane{n}
tx_power_lane{n}: tx_power_dbm_lane{n}
