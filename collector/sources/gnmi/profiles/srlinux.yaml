# Nokia SR Linux 25.3, by its native models.
version: 1
encoding: json_ietf
timestamps: read
ignore_ports: '(lo|lag|irb|system|vxlan)\d+'

subscribe:
  interfaces:
    paths:
      - /interface[name=*]/admin-state
      - /interface[name=*]/oper-state
      - /interface[name=*]/description
      - /interface[name=*]/statistics
      - /interface[name=*]/ethernet
  pfc:
    paths:
      - /qos/interfaces/interface[interface-id=*]/pfc/statistics
  queues:
    paths:
      - /qos/interfaces/interface[interface-id=*]/output/queues/queue[queue-name=*]/queue-statistics/aggregate-statistics/ecn-marked-packets
  optics:
    paths:
      - /interface[name=*]/transceiver
  lldp:
    paths:
      - /system/lldp/interface[name=*]/neighbor

leaves:
  - under: /interface[name={port}]
    map:
      admin-state: {name: admin_up, values: {enable: 1, disable: 0}}
      oper-state: {name: oper_up, values: {up: 1, down: 0}}
      description: description
      statistics/in-octets: rx_bytes
      statistics/out-octets: tx_bytes
      statistics/in-packets: rx_packets
      statistics/out-packets: tx_packets
      statistics/in-discarded-packets: rx_discards
      statistics/out-discarded-packets: tx_discards
      statistics/in-fcs-error-packets: crc_errors
      statistics/carrier-transitions: link_transitions
      ethernet/port-speed:
        name: speed_gbps
        values: {10M: 0.01, 100M: 0.1, 1G: 1, 10G: 10, 25G: 25, 40G: 40, 50G: 50, 100G: 100, 200G: 200, 400G: 400, 800G: 800}
      ethernet/forward-error-correction/operational-host-if-fec:
        name: fec
        extract: '(?i)rs-?(272|528|544).*'
        values: {disabled: 0}
      ethernet/statistics/in-mac-pause-frames: pause_rx_frames
      ethernet/statistics/out-mac-pause-frames: pause_tx_frames

  - under: /interface[name={port}]/ethernet/forward-error-correction/statistics/host-if-fec-router
    map:
      pre-fec-ber/instant: pre_fec_ber
      frame-error-count: fec_uncorrectable_codewords

  - under: /interface[name={port}]/transceiver
    map:
      serial-number: module_serial
      vendor: module_vendor
      vendor-part-number: module_part_number
      temperature/latest-value: module_temp_c
      temperature/high-warning-threshold: module_temp_high_c
      channel[index={lane}]/input-power/latest-value: rx_power_dbm_lane{lane}
      channel[index={lane}]/output-power/latest-value: tx_power_dbm_lane{lane}
      channel[index={lane}]/input-power/low-warning-threshold: rx_power_low_dbm
      channel[index={lane}]/output-power/low-warning-threshold: tx_power_low_dbm
      input-power/latest-value: rx_power_dbm
      output-power/latest-value: tx_power_dbm
      input-power/low-warning-threshold: rx_power_low_dbm
      output-power/low-warning-threshold: tx_power_low_dbm

  # An interface-id is free text here; these join a port only where it is the port's name.
  - under: /qos/interfaces/interface[interface-id={module}]
    map:
      pfc/statistics/pfc-priority[index={priority}]/pfc-pause-frames-received: pfc_rx_frames_p{priority}
      pfc/statistics/pfc-priority[index={priority}]/pfc-pause-frames-generated: pfc_tx_frames_p{priority}
      pfc/statistics/pfc-priority[index={priority}]/deadlock-recovery-occurrences: {name: pfc_watchdog_events, sum: true}
      pfc/statistics/total-packet-pfc-discards: lossless_discards
      output/queues/queue[queue-name={queue}]/queue-statistics/aggregate-statistics/ecn-marked-packets:
        name: ecn_marked_packets
        sum: true
      # OpenConfig's leaf, for a profile that subscribes to it in place of `queues`.
      output/queues/queue[name={queue}]/state/ecn-marked-pkts: {name: ecn_marked_packets, sum: true}

  - under: /system/lldp/interface[name={port}]/neighbor[id={neighbor}]
    map:
      system-name: neighbor_device
      port-id: neighbor_port
      port-description: neighbor_port_description
