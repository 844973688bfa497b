version: 1
extends: arista
encoding: proto
timestamps: last_change
suppress_repeats: true
ignore_ports: "mgmt.*"
subscribe:
  queues: null
  lab:
    origin: vendor
    target: COUNTERS
    paths: ["/lab/port[name=*]"]
leaves:
  - under: /lab/port[name={port}]
    map:
      class[id={priority}]/drops: rx_discards_p{priority}
      class[id={priority}]/paused-ns: {name: "pfc_rx_pause_us_p{priority}", scale: 0.001}
      queue[id={queue}]/marked: {name: ecn_marked_packets, sum: true}
      status: {name: oper_up, values: {UP: 1, TESTING: null, "*": 0}}
      ber: {name: pre_fec_ber, binary: true}
      uptime: null
