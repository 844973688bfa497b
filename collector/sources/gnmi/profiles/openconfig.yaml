# The OpenConfig models. They have no PFC and no FEC histogram.
version: 1
encoding: json_ietf
timestamps: read
# Bundles and virtual interfaces would repeat the faults of their members.
ignore_ports: '(?i)(lo|loopback|null|vlan|vxlan|vni|tunnel|irb|bond|lag|ae|port-?channel|bundle-ether|system|br_?)[\d._-]*|br_default|peerlink.*'

subscribe:
  interfaces:
    paths:
      - /interfaces/interface[name=*]/state
      - /interfaces/interface[name=*]/ethernet/state
  queues:
    paths:
      - /qos/interfaces/interface[interface-id=*]/output/queues/queue[name=*]/state/ecn-marked-pkts
  qos:
    paths:
      - /qos/interfaces/interface[interface-id=*]/input/classifiers
      - /qos/interfaces/interface[interface-id=*]/output/queues/queue[name=*]/state/queue-management-profile
      - /qos/classifiers
      - /qos/forwarding-groups
      - /qos/queue-management-profiles
  optics:
    paths:
      - /components/component[name=*]/transceiver
      - /components/component[name=*]/state/temperature
  firmware:
    paths:
      - /components/component[name=*]/state/firmware-version
  lldp:
    paths:
      - /lldp/interfaces/interface[name=*]/neighbors

leaves:
  - under: /interfaces/interface[name={port}]/state
    map:
      admin-status: {name: admin_up, values: {UP: 1, DOWN: 0, TESTING: 0}}
      oper-status: {name: oper_up, values: {UP: 1, ACTIVE: 1, UNKNOWN: null, "*": 0}}
      description: description
      mtu: mtu
      transceiver: module
      physical-channel: module_lanes
      counters/in-octets: rx_bytes
      counters/out-octets: tx_bytes
      counters/in-pkts: rx_packets
      counters/out-pkts: tx_packets
      counters/in-unicast-pkts: {name: rx_packets, sum: true}
      counters/in-multicast-pkts: {name: rx_packets, sum: true}
      counters/in-broadcast-pkts: {name: rx_packets, sum: true}
      counters/out-unicast-pkts: {name: tx_packets, sum: true}
      counters/out-multicast-pkts: {name: tx_packets, sum: true}
      counters/out-broadcast-pkts: {name: tx_packets, sum: true}
      counters/in-discards: rx_discards
      counters/out-discards: tx_discards
      counters/in-fcs-errors: crc_errors
      counters/link-transitions: link_transitions
      counters/carrier-transitions: link_transitions

  - under: /interfaces/interface[name={port}]/ethernet/state
    map:
      negotiated-port-speed: &speed
        name: speed_gbps
        values: {SPEED_10MB: 0.01, SPEED_100MB: 0.1, SPEED_2500MB: 2.5}
        # Arista adds names such as SPEED_100GB_2LANE, and the lanes tell the FEC code.
        extract: '(?i)SPEED_(\d+)GB(?:_\d+LANE)?'
        also: [{name: lanes, extract: '(?i)SPEED_\d+GB_(\d+)LANE'}]
      port-speed: *speed
      fec-mode:
        name: fec
        values: {FEC_DISABLED: 0, FEC_RS528: 528, FEC_RS544: 544, FEC_RS544_2X_INTERLEAVE: 544, "*": null}
        also: [fec_mode]
      enable-flow-control: global_pause
      counters/in-crc-errors: crc_errors
      counters/in-mac-pause-frames: pause_rx_frames
      counters/out-mac-pause-frames: pause_tx_frames
      counters/in-symbol-error: symbol_errors
      counters/fec-corrected-blocks: fec_corrected_codewords
      counters/fec-uncorrectable-blocks: fec_uncorrectable_codewords
      pre-fec-ber/instant: pre_fec_ber

  - under: /qos/interfaces/interface[interface-id={port}]/output/queues/queue[name={queue}]/state
    map:
      ecn-marked-pkts: {name: ecn_marked_packets, sum: true}
      queue-management-profile: queue_profile

  - under: /qos
    map:
      interfaces/interface[interface-id={port}]/input/classifiers/classifier[type=IPV4]/state/name: dscp_classifier
      forwarding-groups/forwarding-group[name={map}]/state/output-queue: group_queue
      queue-management-profiles/queue-management-profile[name={map}]/wred/uniform/state/enable-ecn: profile_ecn

  - under: /qos/classifiers/classifier[name={map}]/terms/term[id={key}]
    map:
      conditions/ipv4/state/dscp: term_dscps
      conditions/ipv4/state/dscp-set: term_dscps
      actions/state/target-group: term_class

  - under: /components/component[name={module}]
    map:
      state/temperature/instant: module_temp_c
      transceiver/state/serial-no: module_serial
      transceiver/state/vendor: module_vendor
      transceiver/state/vendor-part: module_part_number
      state/firmware-version: module_firmware
      transceiver/state/connector-type:
        name: medium
        values: {DAC_CONNECTOR: 1, AOC_CONNECTOR: 3, LC_CONNECTOR: 3, MPO_CONNECTOR: 3, SC_CONNECTOR: 3, "*": null}
      transceiver/physical-channels/channel[index={lane}]/state/input-power/instant: rx_power_dbm_lane{lane}
      transceiver/physical-channels/channel[index={lane}]/state/output-power/instant: tx_power_dbm_lane{lane}
      transceiver/state/input-power/instant: rx_power_dbm
      transceiver/state/output-power/instant: tx_power_dbm

  - under:
      - /components/component[name={module}]/transceiver/thresholds/threshold[severity=WARNING]/state
      - /components/component[name={module}]/transceiver/thresholds/threshold[severity=CRITICAL]/state
    map:
      input-power-lower: rx_power_low_dbm
      output-power-lower: tx_power_low_dbm
      module-temperature-upper: module_temp_high_c

  - under: /lldp/interfaces/interface[name={port}]/neighbors/neighbor[id={neighbor}]/state
    map:
      system-name: neighbor_device
      port-id: neighbor_port
      port-description: neighbor_port_description
