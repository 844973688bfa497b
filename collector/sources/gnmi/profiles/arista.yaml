# Arista EOS: OpenConfig, with Arista's own leaves for FEC and PFC.
version: 1
extends: openconfig
encoding: json
timestamps: last_change

subscribe:
  fec:
    paths:
      - /interfaces/interface[name=*]/ethernet/phys/phy[index=*]/ingress/fec
  pfc:
    paths:
      - /interfaces/interface[name=*]/ethernet/pfc

leaves:
  - under: /interfaces/interface[name={port}]/ethernet/phys/phy[index={phy}]/ingress/fec
    map:
      state/corrected-codewords: fec_corrected_codewords
      state/uncorrected-codewords: fec_uncorrectable_codewords
      state/pre-fec-ber: {name: pre_fec_ber, binary: true}
      error-distribution/bins/bin[corrected-symbols-max={bin}]/state/codewords: fec_histogram

  - under: /interfaces/interface[name={port}]/ethernet/pfc
    map:
      priorities/priority[index={priority}]/state/in-frames: pfc_rx_frames_p{priority}
      priorities/priority[index={priority}]/state/out-frames: pfc_tx_frames_p{priority}
      priorities/priority[index={priority}]/state/pfc-on-total-rx-time:
        name: pfc_rx_pause_us_p{priority}
        scale: 0.001  # nanoseconds
      priorities/priority[index={priority}]/state/dropped-pkts: {name: lossless_discards, sum: true}
      watchdog/tx-queues/tx-queue[index={queue}][queue-type={type}]/state/stuck-count:
        name: pfc_watchdog_events
        sum: true
