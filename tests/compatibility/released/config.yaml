config: [cluster/object, '[cluster]', data_dir/string, '[data_dir]', detectors/object, '[detectors]',
  drain/object, '[drain]', gnmi/object, '[gnmi]', grpc/object, '[grpc]', history/object, '[history]',
  http/object, '[http]', ignore/array, '[ignore]', insecure/boolean, '[insecure]', kubernetes/object,
  '[kubernetes]', limits/object, '[limits]', log_level/string, log_level=debug, log_level=error, log_level=info,
  log_level=warning, '[log_level]', metrics/object, '[metrics]', notify/object, '[notify]', prometheus/array,
  '[prometheus]', recording/object, '[recording]', repairs/object, '[repairs]', retention_days/number,
  '[retention_days]', slurm/object, '[slurm]', topology/array, '[topology]', ufm/array, '[ufm]']
config.cluster: [lease_s/number, '[lease_s]', name/string, password_file/string, '[password_file]', replicas/integer,
  '[replicas]', role/string, role=diagnoser, role=shard, servers/array, tls/object, '[tls]', user/string,
  '[user]']
config.cluster.tls: [ca/string, '[ca]', cert/string, '[cert]', key/string, '[key]']
config.detectors.bad_link: [ber/number, '[ber]', enabled/boolean, '[enabled]', error_samples/integer,
  '[error_samples]', error_window_s/number, '[error_window_s]', hold_s/number, '[hold_s]', low_power_db/number,
  '[low_power_db]', nvlink_replays_per_s/number, '[nvlink_replays_per_s]', overrides/array, '[overrides]',
  predicted_flr/number, '[predicted_flr]', returning_bursts/integer, '[returning_bursts]', returning_window_s/number,
  '[returning_window_s]', severity/string, severity=auto, severity=critical, severity=warning, '[severity]']
config.detectors.congestion: [ecn_share/number, '[ecn_share]', enabled/boolean, '[enabled]', hold_s/number,
  '[hold_s]', lasting_s/number, '[lasting_s]', overrides/array, '[overrides]', severity/string, severity=auto,
  severity=critical, severity=warning, '[severity]', utilization/number, '[utilization]']
config.detectors.counter_saturated: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', overrides/array,
  '[overrides]', severity/string, severity=auto, severity=critical, severity=warning, '[severity]']
config.detectors.device_down: [booting_s/number, '[booting_s]', enabled/boolean, '[enabled]', hold_s/number,
  '[hold_s]', overrides/array, '[overrides]', severity/string, severity=auto, severity=critical, severity=warning,
  '[severity]']
config.detectors.device_silent: [at_least_s/number, '[at_least_s]', enabled/boolean, '[enabled]', hold_s/number,
  '[hold_s]', intervals/number, '[intervals]', overrides/array, '[overrides]', severity/string, severity=auto,
  severity=critical, severity=warning, '[severity]', together/integer, '[together]']
config.detectors.ecn_ineffective: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', ignored_share/number,
  '[ignored_share]', lasting_s/number, '[lasting_s]', overrides/array, '[overrides]', pause_share/number,
  '[pause_share]', severity/string, severity=auto, severity=critical, severity=warning, '[severity]']
config.detectors.latency: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', jitter_share/number,
  '[jitter_share]', lasting_s/number, '[lasting_s]', overrides/array, '[overrides]', rise_share/number,
  '[rise_share]', rise_us/number, '[rise_us]', severity/string, severity=auto, severity=critical, severity=warning,
  '[severity]']
config.detectors.link_degrading: [enabled/boolean, '[enabled]', factor/number, '[factor]', hold_s/number,
  '[hold_s]', horizon_s/number, '[horizon_s]', lasting_s/number, '[lasting_s]', level_ber/number, '[level_ber]',
  low_power_db/number, '[low_power_db]', min_ber/number, '[min_ber]', overrides/array, '[overrides]',
  predicted_flr/number, '[predicted_flr]', severity/string, severity=auto, severity=critical, severity=warning,
  '[severity]', suspect_ber/number, '[suspect_ber]']
config.detectors.link_down: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', lasting_s/number,
  '[lasting_s]', overrides/array, '[overrides]', severity/string, severity=auto, severity=critical, severity=warning,
  '[severity]', training_s/number, '[training_s]']
config.detectors.link_flapping: [enabled/boolean, '[enabled]', flaps/integer, '[flaps]', hold_s/number,
  '[hold_s]', overrides/array, '[overrides]', return_window_s/number, '[return_window_s]', returns/integer,
  '[returns]', severity/string, severity=auto, severity=critical, severity=warning, '[severity]', window_s/number,
  '[window_s]']
config.detectors.lossless_drops: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', overrides/array,
  '[overrides]', packets/integer, '[packets]', samples/integer, '[samples]', severity/string, severity=auto,
  severity=critical, severity=warning, '[severity]']
config.detectors.miswired: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', overrides/array,
  '[overrides]', severity/string, severity=auto, severity=critical, severity=warning, '[severity]']
config.detectors.overheating: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', limit_c/number,
  '[limit_c]', overrides/array, '[overrides]', severity/string, severity=auto, severity=critical, severity=warning,
  '[severity]']
config.detectors.pause_storm: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', lasting_s/number,
  '[lasting_s]', overrides/array, '[overrides]', severity/string, severity=auto, severity=critical, severity=warning,
  '[severity]', share/number, '[share]']
config.detectors.pfc_deadlock: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', overrides/array,
  '[overrides]', severity/string, severity=auto, severity=critical, severity=warning, '[severity]']
config.detectors.probe_loss: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', lasting_s/number,
  '[lasting_s]', overrides/array, '[overrides]', probes/number, '[probes]', severity/string, severity=auto,
  severity=critical, severity=warning, '[severity]', share/number, '[share]']
config.detectors.retransmissions: [enabled/boolean, '[enabled]', factor/number, '[factor]', hold_s/number,
  '[hold_s]', lasting_s/number, '[lasting_s]', overrides/array, '[overrides]', per_s/number, '[per_s]',
  severity/string, severity=auto, severity=critical, severity=warning, '[severity]']
config.detectors.shard_lost: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', overrides/array,
  '[overrides]', severity/string, severity=auto, severity=critical, severity=warning, '[severity]', silent_s/number,
  '[silent_s]']
config.detectors.speed_mismatch: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', overrides/array,
  '[overrides]', severity/string, severity=auto, severity=critical, severity=warning, '[severity]']
config.detectors.uplink_imbalance: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', lasting_s/number,
  '[lasting_s]', overrides/array, '[overrides]', ratio/number, '[ratio]', severity/string, severity=auto,
  severity=critical, severity=warning, '[severity]', utilization/number, '[utilization]']
config.drain: [always_allowed/integer, '[always_allowed]', max_share/number, '[max_share]', min_capacity/number,
  '[min_capacity]']
config.gnmi: [defaults/object, '[defaults]', profile_files/array, '[profile_files]', target_files/array,
  '[target_files]', targets/array, '[targets]']
config.gnmi.targets[]: [address/string, fabric/string, '[fabric]', interval_s/number, '[interval_s]',
  name/string, password_env/string, '[password_env]', password_file/string, '[password_file]', path_target/string,
  '[path_target]', plaintext/boolean, '[plaintext]', profile/string, '[profile]', rack/string, '[rack]',
  role/string, role=core, role=host, role=leaf, role=nvswitch, role=spine, '[role]', tls/object, '[tls]',
  username/string, '[username]']
config.gnmi.targets[].tls: [ca/string, '[ca]', cert/string, '[cert]', key/string, '[key]', server_name/string,
  '[server_name]']
config.grpc: [identities/object, '[identities]', listen/string, '[listen]', tls/object, '[tls]']
config.grpc.tls: [cert/string, client_ca/string, '[client_ca]', key/string]
config.history: [max_mb/integer, '[max_mb]']
config.http: [external_url/string, '[external_url]', listen/string, '[listen]', read_token_file/string,
  '[read_token_file]', tls/object, '[tls]', write_token_file/string, '[write_token_file]']
config.http.tls: [cert/string, key/string]
config.ignore[]: [device/string, '[device]', fabric/string, '[fabric]', port/string, '[port]', reason/string,
  '[reason]']
config.kubernetes: [context/string, '[context]', interval_s/number, '[interval_s]', kubeconfig/string,
  '[kubeconfig]', node_condition/boolean, '[node_condition]', resources/array, '[resources]', service_account/string,
  '[service_account]']
config.limits: [devices/integer, '[devices]', ports/integer, '[ports]']
config.metrics: [ports/string, ports=all, ports=auto, ports=worst, '[ports]']
config.notify: [alertmanagers/array, '[alertmanagers]', runbook_url/string, '[runbook_url]', webhooks/array,
  '[webhooks]']
config.notify.alertmanagers[]: [ca/string, '[ca]', token_file/string, '[token_file]', url/string]
config.notify.webhooks[]: [ca/string, '[ca]', token_file/string, '[token_file]', url/string]
config.prometheus[]: [ca/string, '[ca]', cert/string, '[cert]', device_label/string, '[device_label]',
  fabric/string, '[fabric]', interval_s/number, '[interval_s]', key/string, '[key]', labels/object, '[labels]',
  late_s/number, '[late_s]', look_back_s/number, '[look_back_s]', mappings/array, '[mappings]', password_file/string,
  '[password_file]', port_names/object, '[port_names]', tenant/string, '[tenant]', timeout_s/number, '[timeout_s]',
  token_file/string, '[token_file]', url/string, username/string, '[username]']
config.recording: [max_mb/integer, '[max_mb]']
config.repairs: [settle_s/number, '[settle_s]', soak_s/number, '[soak_s]']
config.slurm: [ca/string, '[ca]', command/array, '[command]', interval_s/number, '[interval_s]', sacct/array,
  '[sacct]', token_file/string, '[token_file]', url/string, '[url]']
config.ufm[]: [ca/string, '[ca]', cert/string, '[cert]', columns/object, '[columns]', fabric/string, '[fabric]',
  interval_s/number, '[interval_s]', key/string, '[key]', node_name_map/string, '[node_name_map]', password_file/string,
  '[password_file]', power_unit/string, power_unit=dbm, power_unit=mw, '[power_unit]', timeout_s/number,
  '[timeout_s]', token_file/string, '[token_file]', url/string, username/string, '[username]']
config.ufm[].columns.*: [name/string, saturates/boolean, '[saturates]', scale/number, '[scale]', sum/boolean,
  '[sum]', values/object, '[values]', width/integer, '[width]']
