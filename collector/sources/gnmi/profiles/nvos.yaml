# NVIDIA NVOS, on InfiniBand and NVLink switches. Releases differ: `phy-diag` in some, `phy` in others.
version: 1
extends: openconfig
encoding: proto

subscribe:
  interfaces:
    paths:
      - /interfaces/interface[name=*]
  queues: null
  lldp: null

leaves:
  - under: /interfaces/interface[name={port}]
    map:
      state/counters/in-errors: crc_errors  # InfiniBand's PortRcvErrors
      infiniband/state/speed: speed_gbps  # where it is a number; a name such as NDR leaves the width open
      infiniband/state/counters/port/link-downed: link_downs
      infiniband/state/counters/port/xmit-wait: xmit_wait_ticks

  # The raw BER leaves are left out: they average since the last clear, and would hide a new fault.
  - under: /interfaces/interface[name={port}]/phy-diag/state
    map:
      phy-received-bits: fec_received_bits
      effective-errors: symbol_errors
      raw-errors-ch-{lane}: fec_corrected_bits_lane{lane}
      rs-num-corr-err-bin{bin}: fec_bin_{bin}

  - under: /interfaces/interface[name={port}]/phy
    map:
      state/received-bits: fec_received_bits
      state/symbol-errors: symbol_errors
      channels/channel[id={lane}]/state/raw-errors: fec_corrected_bits_lane{lane}
      histograms/state/rs-num-corr-err[upper-boundary={bin}]/count: fec_histogram
