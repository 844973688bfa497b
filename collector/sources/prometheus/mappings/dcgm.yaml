# dcgm-exporter. These fields are not in its default list. Most are the sum of all links of a GPU.
version: 1
rank: 2
groups:
  - prefix: DCGM_FI_DEV_NVLINK_
    device: &host ["{Hostname}", "{hostname}", "{instance}"]
    port: ["gpu{gpu}/nvlink{nvlink}", "gpu{gpu}/nvlink"]
    domain: scale_up
    map:
      REPLAY_ERROR_COUNT_TOTAL: nvlink_replays
      COUNT_LINK_RECOVERY_EVENTS: nvlink_recoveries
      RECOVERY_ERROR_COUNT_TOTAL: nvlink_recoveries
      COUNT_RX_ERRORS: crc_errors
      CRC_FLIT_ERROR_COUNT_TOTAL: {name: crc_errors, sum: true}
      CRC_DATA_ERROR_COUNT_TOTAL: {name: crc_errors, sum: true}
      COUNT_RX_SYMBOL_ERRORS: symbol_errors
      COUNT_EFFECTIVE_ERRORS: effective_errors
      COUNT_SYMBOL_BER_FLOAT: symbol_ber
      COUNT_EFFECTIVE_BER_FLOAT: effective_ber

  # Every series has these labels, and this one is in the default list.
  - device: *host
    every_s: 300
    map:
      DCGM_FI_DEV_GPU_TEMP:
        - {name: gpu_model, label: modelName}
        - {name: gpu_driver, label: DCGM_FI_DRIVER_VERSION}
