# NVIDIA NVOS, on InfiniBand and NVLink switches. Releases differ: `phy-diag` in some, `phy` in others.
version: 1
extends: openconfig
encoding: json
path_target: nvos

subscribe:
  interfaces:
    paths:
      - /interfaces/interface[name=*]
  queues: null
  qos: null
  lldp: null

leaves:
  - under: /interfaces/interface[name={port}]
    map:
      state/mtu: null  # InfiniBand's, which is not that of a netdev
      state/counters/in-errors: crc_errors  # InfiniBand's PortRcvErrors
      # oper-status is down until a subnet manager has set the port up, even with a good cable.
      infiniband/state/physical-port-state:
        name: oper_up
        values: {LINK_UP: 1, LinkUp: 1, LINK_ERROR_RECOVERY: null, LinkErrorRecovery: null, N/A: null, "*": 0}
        also: [{name: infiniband, values: {"*": 1}}]
      infiniband/state/logical-port-state:
        name: subnet_active
        values: {ACTIVE: 1, INITIALIZE: 0, INIT: 0, ARMED: 0, "*": null}
      # A name such as NDR is no speed: it leaves the width open.
      infiniband/state/speed: {name: speed_gbps, extract: '(?i)([\d.]+) ?G(?:b/s|bps)?'}
      infiniband/state/width: {name: lanes, extract: '(?i)(\d+)X'}
      infiniband/state/counters/port/link-downed: link_downs
      infiniband/state/counters/port/xmit-wait: xmit_wait_ticks

  # The raw BER leaves are left out: they average since the last clear, and would hide a new fault.
  - under: /interfaces/interface[name={port}]/phy-diag/state
    map:
      phy-received-bits: fec_received_bits
      effective-errors: effective_errors
      symbol-errors: symbol_errors
      plr-rcv-codes: {name: link_retry, extract: '(\d+)', values: {"0": 0, N/A: null, "*": 1}}
      raw-errors-ch-{lane}: fec_corrected_bits_lane{lane}
      rs-num-corr-err-bin{bin}: fec_bin_{bin}

  - under: /interfaces/interface[name={port}]/phy
    map:
      state/received-bits: fec_received_bits
      state/effective-errors: effective_errors
      state/symbol-errors: symbol_errors
      channels/channel[id={lane}]/state/raw-errors: fec_corrected_bits_lane{lane}
      histograms/state/rs-num-corr-err[upper-boundary={bin}]/count: fec_histogram
