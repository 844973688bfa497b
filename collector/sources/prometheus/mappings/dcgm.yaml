# dcgm-exporter. These fields are not in its default list. DCGM takes two names for each, and the newer comes second.
version: 1
rank: 2
groups:
  # Most are the sum of all links of a GPU.
  - prefix: DCGM_FI_DEV_NVLINK_
    device: &host ["{Hostname}", "{hostname}", "{instance}"]
    on_host: true
    port: ["gpu{gpu}/nvlink{nvlink}", "gpu{gpu}/nvlink"]
    domain: scale_up
    map:
      REPLAY_ERROR_COUNT_TOTAL: nvlink_replays
      REPLAY_ERROR_TOTAL: nvlink_replays
      ERROR_DL_REPLAY: nvlink_replays
      REPLAY_TOTAL: nvlink_replays
      COUNT_LINK_RECOVERY_EVENTS: nvlink_recoveries
      RECOVERY_EVENT_TOTAL: nvlink_recoveries
      RECOVERY_ERROR_COUNT_TOTAL: nvlink_recoveries
      RECOVERY_ERROR_TOTAL: nvlink_recoveries
      ERROR_DL_RECOVERY: nvlink_recoveries
      RECOVERY_TOTAL: nvlink_recoveries
      COUNT_RX_ERRORS: crc_errors
      RX_ERROR_TOTAL: crc_errors
      CRC_FLIT_ERROR_COUNT_TOTAL: &part {name: crc_errors, sum: true}
      CRC_FLIT_ERROR_TOTAL: *part
      CRC_DATA_ERROR_COUNT_TOTAL: *part
      CRC_DATA_ERROR_TOTAL: *part
      ERROR_DL_CRC: crc_errors
      CRC_ERROR_TOTAL: crc_errors
      COUNT_RX_SYMBOL_ERRORS: symbol_errors
      RX_SYMBOL_ERROR_TOTAL: symbol_errors
      COUNT_EFFECTIVE_ERRORS: effective_errors
      EFFECTIVE_ERROR_TOTAL: effective_errors
      COUNT_SYMBOL_BER_FLOAT: symbol_ber
      SYMBOL_BER_RATIO: symbol_ber
      COUNT_EFFECTIVE_BER_FLOAT: effective_ber
      EFFECTIVE_BER_RATIO: effective_ber
      # Here RAW means packed, and not before FEC.
      COUNT_SYMBOL_BER: {name: symbol_ber, unit: packed_ber}
      SYMBOL_BER_RAW: {name: symbol_ber, unit: packed_ber}
      COUNT_EFFECTIVE_BER: {name: effective_ber, unit: packed_ber}
      EFFECTIVE_BER_RAW: {name: effective_ber, unit: packed_ber}

  - prefix: DCGM_FI_DEV_NVSWITCH_LINK_
    device: *host
    on_host: true
    port: "{nvswitch}/nvlink{nvlink}"
    domain: scale_up
    map:
      REPLAY_ERRORS: nvlink_replays
      REPLAY_ERROR_TOTAL: nvlink_replays
      RECOVERY_ERRORS: nvlink_recoveries
      RECOVERY_ERROR_TOTAL: nvlink_recoveries
      FLIT_ERRORS: *part
      FLIT_ERROR_TOTAL: *part
      CRC_ERRORS: *part
      CRC_ERROR_TOTAL: *part
      # Off, safe mode, active and error
      STATUS: {name: oper_up, values: {0: 0, 1: 0, 2: 1, 3: 0, "*": null}}

  # Every series has these labels, and this one is in the default list.
  - device: *host
    on_host: true
    every_s: 300
    map:
      DCGM_FI_DEV_GPU_TEMP:
        - {name: gpu_model, label: modelName}
        - {name: gpu_driver, label: DCGM_FI_DRIVER_VERSION}

advice:
  - lacks: DCGM_FI_DEV_NVLINK_.*(ERROR|REPLAY|RECOVERY|BER).*
    flag: --collectors and a list that has DCGM_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL and its kin
    shows: bad NVLinks
    worth: 60
