# github.com/wobcom/transceiver-exporter. A flag makes it give dBm. A module's warning limits go before its alarms.
version: 1
rank: 4
groups:
  - prefix: transceiver_
    on_host: true
    port: "{interface}"
    map:
      laser_rx_power_milliwatts: {name: "rx_power_dbm_lane{laser_index}", unit: milliwatts}
      laser_rx_power_low_warning_threshold_milliwatts: {name: rx_power_low_dbm, unit: milliwatts, blanks: [0]}
      laser_rx_power_low_alarm_threshold_milliwatts: {name: rx_power_low_dbm, unit: milliwatts, blanks: [0]}
      laser_tx_power_milliwatts: {name: "tx_power_dbm_lane{laser_index}", unit: milliwatts}
      laser_tx_power_low_warning_threshold_milliwatts: {name: tx_power_low_dbm, unit: milliwatts, blanks: [0]}
      laser_tx_power_low_alarm_threshold_milliwatts: {name: tx_power_low_dbm, unit: milliwatts, blanks: [0]}
      laser_rx_power_dbm: {name: "rx_power_dbm_lane{laser_index}"}
      laser_rx_power_low_warning_threshold_dbm: {name: rx_power_low_dbm}
      laser_rx_power_low_alarm_threshold_dbm: {name: rx_power_low_dbm}
      laser_tx_power_dbm: {name: "tx_power_dbm_lane{laser_index}"}
      laser_tx_power_low_warning_threshold_dbm: {name: tx_power_low_dbm}
      laser_tx_power_low_alarm_threshold_dbm: {name: tx_power_low_dbm}
      module_temperature_degrees_celsius: {name: module_temp_c, blanks: [0]}
      module_temperature_high_warning_threshold_degrees_celsius: {name: module_temp_high_c, blanks: [0]}
      vendor_serial_number_info: {name: module_serial, label: vendor_serial_number}
      vendor_name_info: {name: module_vendor, label: vendor_name}
      vendor_part_number_info: {name: module_part_number, label: vendor_part_number}
