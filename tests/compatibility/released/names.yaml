alert kinds: [bad_link, congestion, counter_saturated, device_down, device_silent, ecn_ineffective, latency,
  link_degrading, link_down, link_flapping, lossless_drops, miswired, overheating, pause_storm, pfc_deadlock,
  probe_loss, retransmissions, shard_lost, speed_mismatch, uplink_imbalance]
counter in bits: [effective_errors, fec_corrected_bits, fec_corrected_bits_lane0, fec_corrected_bits_lane1,
  fec_corrected_bits_lane2, fec_corrected_bits_lane3, fec_corrected_bits_lane4, fec_corrected_bits_lane5,
  fec_corrected_bits_lane6, fec_corrected_bits_lane7, fec_received_bits]
counter in bytes: [rx_bytes, tx_bytes]
counter in codewords: [fec_bin_0, fec_bin_0_1, fec_bin_0_10, fec_bin_0_11, fec_bin_0_12, fec_bin_0_13,
  fec_bin_0_14, fec_bin_0_15, fec_bin_0_2, fec_bin_0_3, fec_bin_0_4, fec_bin_0_5, fec_bin_0_6, fec_bin_0_7,
  fec_bin_0_8, fec_bin_0_9, fec_bin_1, fec_bin_10, fec_bin_10_11, fec_bin_10_12, fec_bin_10_13, fec_bin_10_14,
  fec_bin_10_15, fec_bin_11, fec_bin_11_12, fec_bin_11_13, fec_bin_11_14, fec_bin_11_15, fec_bin_12, fec_bin_12_13,
  fec_bin_12_14, fec_bin_12_15, fec_bin_13, fec_bin_13_14, fec_bin_13_15, fec_bin_14, fec_bin_14_15, fec_bin_15,
  fec_bin_1_10, fec_bin_1_11, fec_bin_1_12, fec_bin_1_13, fec_bin_1_14, fec_bin_1_15, fec_bin_1_2, fec_bin_1_3,
  fec_bin_1_4, fec_bin_1_5, fec_bin_1_6, fec_bin_1_7, fec_bin_1_8, fec_bin_1_9, fec_bin_2, fec_bin_2_10,
  fec_bin_2_11, fec_bin_2_12, fec_bin_2_13, fec_bin_2_14, fec_bin_2_15, fec_bin_2_3, fec_bin_2_4, fec_bin_2_5,
  fec_bin_2_6, fec_bin_2_7, fec_bin_2_8, fec_bin_2_9, fec_bin_3, fec_bin_3_10, fec_bin_3_11, fec_bin_3_12,
  fec_bin_3_13, fec_bin_3_14, fec_bin_3_15, fec_bin_3_4, fec_bin_3_5, fec_bin_3_6, fec_bin_3_7, fec_bin_3_8,
  fec_bin_3_9, fec_bin_4, fec_bin_4_10, fec_bin_4_11, fec_bin_4_12, fec_bin_4_13, fec_bin_4_14, fec_bin_4_15,
  fec_bin_4_5, fec_bin_4_6, fec_bin_4_7, fec_bin_4_8, fec_bin_4_9, fec_bin_5, fec_bin_5_10, fec_bin_5_11,
  fec_bin_5_12, fec_bin_5_13, fec_bin_5_14, fec_bin_5_15, fec_bin_5_6, fec_bin_5_7, fec_bin_5_8, fec_bin_5_9,
  fec_bin_6, fec_bin_6_10, fec_bin_6_11, fec_bin_6_12, fec_bin_6_13, fec_bin_6_14, fec_bin_6_15, fec_bin_6_7,
  fec_bin_6_8, fec_bin_6_9, fec_bin_7, fec_bin_7_10, fec_bin_7_11, fec_bin_7_12, fec_bin_7_13, fec_bin_7_14,
  fec_bin_7_15, fec_bin_7_8, fec_bin_7_9, fec_bin_8, fec_bin_8_10, fec_bin_8_11, fec_bin_8_12, fec_bin_8_13,
  fec_bin_8_14, fec_bin_8_15, fec_bin_8_9, fec_bin_9, fec_bin_9_10, fec_bin_9_11, fec_bin_9_12, fec_bin_9_13,
  fec_bin_9_14, fec_bin_9_15, fec_corrected_codewords, fec_uncorrectable_codewords]
counter in events: [nvlink_recoveries, nvlink_replays, pfc_watchdog_events]
counter in flaps: [link_downs, link_transitions]
counter in microseconds: [pause_rx_us, pause_tx_us, pfc_rx_pause_us_p0, pfc_rx_pause_us_p1, pfc_rx_pause_us_p2,
  pfc_rx_pause_us_p3, pfc_rx_pause_us_p4, pfc_rx_pause_us_p5, pfc_rx_pause_us_p6, pfc_rx_pause_us_p7,
  pfc_tx_pause_us_p0, pfc_tx_pause_us_p1, pfc_tx_pause_us_p2, pfc_tx_pause_us_p3, pfc_tx_pause_us_p4,
  pfc_tx_pause_us_p5, pfc_tx_pause_us_p6, pfc_tx_pause_us_p7]
counter in packets: [ack_timeouts, cnp_handled, cnp_ignored, cnp_sent, crc_errors, ecn_marked_packets,
  lossless_discards, out_of_sequence, packet_seq_errors, pause_rx_frames, pause_tx_frames, pfc_rx_frames_p0,
  pfc_rx_frames_p1, pfc_rx_frames_p2, pfc_rx_frames_p3, pfc_rx_frames_p4, pfc_rx_frames_p5, pfc_rx_frames_p6,
  pfc_rx_frames_p7, pfc_tx_frames_p0, pfc_tx_frames_p1, pfc_tx_frames_p2, pfc_tx_frames_p3, pfc_tx_frames_p4,
  pfc_tx_frames_p5, pfc_tx_frames_p6, pfc_tx_frames_p7, probes_lost, probes_sent, retransmissions, rx_discards,
  rx_discards_p0, rx_discards_p1, rx_discards_p2, rx_discards_p3, rx_discards_p4, rx_discards_p5, rx_discards_p6,
  rx_discards_p7, rx_packets, tx_discards, tx_discards_p0, tx_discards_p1, tx_discards_p2, tx_discards_p3,
  tx_discards_p4, tx_discards_p5, tx_discards_p6, tx_discards_p7, tx_packets]
counter in symbols: [fec_corrected_symbols, symbol_errors]
counter in ticks: [xmit_wait_ticks]
gauge in celsius: [module_temp_c]
gauge in dBm: [rx_power_dbm, rx_power_dbm_lane0, rx_power_dbm_lane1, rx_power_dbm_lane2, rx_power_dbm_lane3,
  rx_power_dbm_lane4, rx_power_dbm_lane5, rx_power_dbm_lane6, rx_power_dbm_lane7, tx_power_dbm, tx_power_dbm_lane0,
  tx_power_dbm_lane1, tx_power_dbm_lane2, tx_power_dbm_lane3, tx_power_dbm_lane4, tx_power_dbm_lane5,
  tx_power_dbm_lane6, tx_power_dbm_lane7]
gauge in flag: [adapter_missing]
gauge in microseconds: [rtt_us]
gauge in ratio: [effective_ber, pre_fec_ber, symbol_ber]
gauge in seconds: [ber_window_s]
state in Gb/s: [speed_gbps]
state in celsius: [module_temp_high_c]
state in code: [fec, lanes, medium]
state in dBm: [rx_power_low_dbm, tx_power_low_dbm]
state in flag: [admin_up, infiniband, link_retry, oper_up, subnet_active]
