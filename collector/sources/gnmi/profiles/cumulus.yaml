# NVIDIA Cumulus Linux 5.16, with the paths that releases before 5.15 have in other places.
version: 1
extends: openconfig
encoding: proto
basic_auth: true  # releases before 5.14 take no other login

subscribe:
  interfaces:
    paths:
      - /interfaces/interface[name=*]/state
      - /interfaces/interface[name=*]/ethernet
  fec:
    paths:
      - /interfaces/interface[name=*]/phy
    older:
      /interfaces/interface[name=*]/phy: /interfaces/interface[name=*]/ethernet
  pfc:
    paths:
      - /qos/interfaces/interface[interface-id=*]/switch-priority[priority=*]/state
    older:
      /qos/interfaces/interface[interface-id=*]/switch-priority[priority=*]/state:
        /qos/interfaces/interface[interface-id=*]/state/switch-priority[priority=*]
  qos: null
  latency:
    paths:
      - /performance/interfaces/interface[name=*]/measurements

leaves:
  - under: /interfaces/interface[name={port}]
    map:
      state/counters/carrier-down-transitions: link_downs
      ethernet/state/counters/in-fcs-errors: crc_errors

  # The raw BER leaves are left out: they average since the last clear, and would hide a new fault.
  - under: /interfaces/interface[name={port}]/phy
    map:
      state/received-bits: fec_received_bits
      state/effective-errors: effective_errors
      state/symbol-errors: symbol_errors
      fec/state/corrected-bits: fec_corrected_bits
      fec/state/rs-fec-uncorrectable-blocks: fec_uncorrectable_codewords
      channels/channel[id={lane}]/state/raw-errors: fec_corrected_bits_lane{lane}
      channels/channel[id={lane}]/fec/state/rs-fec-corrected-symbols: {name: fec_corrected_symbols, sum: true}
      histograms/state/rs-num-corr-err[upper-boundary={bin}]/count: fec_histogram

  - under: /interfaces/interface[name={port}]/ethernet/phy/state
    map:
      received-bits: fec_received_bits
      effective-errors: effective_errors
      symbol-errors: symbol_errors
      corrected-bits: fec_corrected_bits
      rs-fec-uncorrectable-blocks: fec_uncorrectable_codewords
      lane[lane={lane}]/raw-errors: fec_corrected_bits_lane{lane}
      lane[lane={lane}]/rs-fec-corrected-symbols: {name: fec_corrected_symbols, sum: true}

  - under: /performance/interfaces/interface[name={port}]/measurements
    map:
      measurement[traffic-class={class}][protocol={protocol}]/state/latency/rtt:
        name: rtt_us
        extract: '(0)(?:\.0*)?'
        values: {"0": null}  # no round trip takes no time

  - under:
      - /qos/interfaces/interface[interface-id={port}]/switch-priority[priority={priority}]/state
      - /qos/interfaces/interface[interface-id={port}]/state/switch-priority[priority={priority}]
    map:
      counters/in-pause-pkts: pfc_rx_frames_p{priority}
      counters/out-pause-pkts: pfc_tx_frames_p{priority}
      counters/in-discards: rx_discards_p{priority}
      in-pause-duration: pfc_rx_pause_us_p{priority}
      out-pause-duration: pfc_tx_pause_us_p{priority}
