config: [cluster/object, '[cluster]', data_dir/string, '[data_dir]', detectors/object, '[detectors]',
  drain/object, '[drain]', gnmi/object, '[gnmi]', grpc/object, '[grpc]', http/object, '[http]', insecure/boolean,
  '[insecure]', limits/object, '[limits]', log_level/string, log_level=debug, log_level=error, log_level=info,
  log_level=warning, '[log_level]', metrics/object, '[metrics]', notify/object, '[notify]', recording/object,
  '[recording]', retention_days/number, '[retention_days]', slurm/object, '[slurm]', topology/array, '[topology]']
config.cluster: [lease_s/number, '[lease_s]', name/string, password_file/string, '[password_file]', replicas/integer,
  '[replicas]', role/string, role=diagnoser, role=shard, servers/array, tls/object, '[tls]', user/string,
  '[user]']
config.cluster.tls: [ca/string, '[ca]', cert/string, '[cert]', key/string, '[key]']
config.detectors.bad_link: [ber/number, '[ber]', enabled/boolean, '[enabled]', error_samples/integer,
  '[error_samples]', error_window_s/number, '[error_window_s]', hold_s/number, '[hold_s]', low_power_db/number,
  '[low_power_db]', nvlink_replays_per_s/number, '[nvlink_replays_per_s]', overrides/array, '[overrides]',
  predicted_flr/number, '[predicted_flr]']
config.detectors.congestion: [ecn_share/number, '[ecn_share]', enabled/boolean, '[enabled]', hold_s/number,
  '[hold_s]', lasting_s/number, '[lasting_s]', overrides/array, '[overrides]', utilization/number, '[utilization]']
config.detectors.counter_saturated: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', overrides/array,
  '[overrides]']
config.detectors.device_down: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', overrides/array,
  '[overrides]']
config.detectors.device_silent: [at_least_s/number, '[at_least_s]', enabled/boolean, '[enabled]', hold_s/number,
  '[hold_s]', intervals/number, '[intervals]', overrides/array, '[overrides]', together/integer, '[together]']
config.detectors.ecn_ineffective: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', ignored_share/number,
  '[ignored_share]', lasting_s/number, '[lasting_s]', overrides/array, '[overrides]', pause_share/number,
  '[pause_share]']
config.detectors.latency: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', jitter_share/number,
  '[jitter_share]', lasting_s/number, '[lasting_s]', overrides/array, '[overrides]', rise_share/number,
  '[rise_share]', rise_us/number, '[rise_us]']
config.detectors.link_degrading: [enabled/boolean, '[enabled]', factor/number, '[factor]', hold_s/number,
  '[hold_s]', horizon_s/number, '[horizon_s]', lasting_s/number, '[lasting_s]', low_power_db/number, '[low_power_db]',
  min_ber/number, '[min_ber]', overrides/array, '[overrides]', predicted_flr/number, '[predicted_flr]',
  suspect_ber/number, '[suspect_ber]']
config.detectors.link_down: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', lasting_s/number,
  '[lasting_s]', overrides/array, '[overrides]', training_s/number, '[training_s]']
config.detectors.link_flapping: [enabled/boolean, '[enabled]', flaps/integer, '[flaps]', hold_s/number,
  '[hold_s]', overrides/array, '[overrides]', window_s/number, '[window_s]']
config.detectors.lossless_drops: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', overrides/array,
  '[overrides]', packets/integer, '[packets]', samples/integer, '[samples]']
config.detectors.miswired: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', overrides/array,
  '[overrides]']
config.detectors.overheating: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', limit_c/number,
  '[limit_c]', overrides/array, '[overrides]']
config.detectors.pause_storm: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', lasting_s/number,
  '[lasting_s]', overrides/array, '[overrides]', share/number, '[share]']
config.detectors.pfc_deadlock: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', overrides/array,
  '[overrides]']
config.detectors.shard_lost: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', overrides/array,
  '[overrides]', silent_s/number, '[silent_s]']
config.detectors.speed_mismatch: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', overrides/array,
  '[overrides]']
config.detectors.uplink_imbalance: [enabled/boolean, '[enabled]', hold_s/number, '[hold_s]', lasting_s/number,
  '[lasting_s]', overrides/array, '[overrides]', ratio/number, '[ratio]', utilization/number, '[utilization]']
config.drain: [always_allowed/integer, '[always_allowed]', max_share/number, '[max_share]', min_capacity/number,
  '[min_capacity]']
config.gnmi: [profile_files/array, '[profile_files]', targets/array, '[targets]']
config.gnmi.targets[]: [address/string, fabric/string, '[fabric]', interval_s/number, '[interval_s]',
  name/string, password_env/string, '[password_env]', password_file/string, '[password_file]', path_target/string,
  '[path_target]', plaintext/boolean, '[plaintext]', profile/string, '[profile]', rack/string, '[rack]',
  role/string, role=core, role=host, role=leaf, role=nvswitch, role=spine, '[role]', tls/object, '[tls]',
  username/string, '[username]']
config.gnmi.targets[].tls: [ca/string, '[ca]', cert/string, '[cert]', key/string, '[key]', server_name/string,
  '[server_name]']
config.grpc: [identities/object, '[identities]', listen/string, '[listen]', tls/object, '[tls]']
config.grpc.tls: [cert/string, client_ca/string, '[client_ca]', key/string]
config.http: [external_url/string, '[external_url]', listen/string, '[listen]', read_token_file/string,
  '[read_token_file]', tls/object, '[tls]', write_token_file/string, '[write_token_file]']
config.http.tls: [cert/string, key/string]
config.limits: [devices/integer, '[devices]', ports/integer, '[ports]']
config.metrics: [ports/string, ports=all, ports=auto, ports=worst, '[ports]']
config.notify: [alertmanagers/array, '[alertmanagers]', runbook_url/string, '[runbook_url]', webhooks/array,
  '[webhooks]']
config.notify.alertmanagers[]: [ca/string, '[ca]', token_file/string, '[token_file]', url/string]
config.notify.webhooks[]: [ca/string, '[ca]', token_file/string, '[token_file]', url/string]
config.recording: [max_mb/integer, '[max_mb]']
config.slurm: [ca/string, '[ca]', command/array, '[command]', interval_s/number, '[interval_s]', token_file/string,
  '[token_file]', url/string, '[url]']
