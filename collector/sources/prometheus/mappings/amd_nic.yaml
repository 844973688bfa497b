# AMD's Pollara, from github.com/ROCm/device-metrics-exporter. Every NIC calls its port eth1/1.
version: 1
rank: 4
groups:
  - prefix: nic_port_
    any_prefix: true
    device: ["{nic_hostname}", "{hostname}", "{instance}"]
    on_host: true
    port: "nic{nic_id}/{port_name}"
    map:
      stats_frames_rx_bad_fcs: crc_errors
      stats_rsfec_correctable_word: fec_corrected_codewords
      stats_rsfec_uncorrectable_word: fec_uncorrectable_codewords
      stats_octets_rx_ok: rx_bytes
      stats_octets_tx_ok: tx_bytes
      stats_frames_rx_ok: rx_packets
      stats_frames_tx_ok: tx_packets
      stats_frames_rx_dropped: rx_discards
      status_link_down_count: link_downs
