# NVIDIA Cumulus Linux 5.16.
version: 1
extends: openconfig
encoding: proto

subscribe:
  fec:
    paths:
      - /interfaces/interface[name=*]/phy
  pfc:
    paths:
      - /qos/interfaces/interface[interface-id=*]/switch-priority[priority=*]/state

leaves:
  - under: /interfaces/interface[name={port}]
    map:
      state/counters/carrier-down-transitions: link_downs
      ethernet/state/counters/in-fcs-errors: crc_errors

  # The raw BER leaves are left out: they average since the last clear, and would hide a new fault.
  - under: /interfaces/interface[name={port}]/phy
    map:
      state/received-bits: fec_received_bits
      state/symbol-errors: symbol_errors
      fec/state/corrected-bits: fec_corrected_bits
      fec/state/rs-fec-uncorrectable-blocks: fec_uncorrectable_codewords
      channels/channel[id={lane}]/state/raw-errors: fec_corrected_bits_lane{lane}
      channels/channel[id={lane}]/fec/state/rs-fec-corrected-symbols: {name: fec_corrected_symbols, sum: true}
      histograms/state/rs-num-corr-err[upper-boundary={bin}]/count: fec_histogram

  - under: /qos/interfaces/interface[interface-id={port}]/switch-priority[priority={priority}]/state
    map:
      counters/in-pause-pkts: pfc_rx_frames_p{priority}
      counters/out-pause-pkts: pfc_tx_frames_p{priority}
      counters/in-discards: rx_discards_p{priority}
      in-pause-duration: pfc_rx_pause_us_p{priority}
      out-pause-duration: pfc_tx_pause_us_p{priority}
