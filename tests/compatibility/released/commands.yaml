fabricwatch: [--help, '[--help]', --version, '[--version]', -h, '[-h]']
fabricwatch agent: [--collector..., --collector=, --device=, '[--device]', --exclude..., --exclude=, '[--exclude]',
  --fabric=, '[--fabric]', --help, '[--help]', --include..., --include=, '[--include]', --interval=, '[--interval]',
  --probe, '[--probe]', --rack=, '[--rack]', --sysfs=, '[--sysfs]', --tls-ca=, '[--tls-ca]', --tls-cert=,
  '[--tls-cert]', --tls-key=, '[--tls-key]', -h, '[-h]']
fabricwatch alerts: [--device=, '[--device]', --help, '[--help]', --http=, '[--http]', --json, '[--json]',
  --kind=, '[--kind]', --severity=, --severity=critical, --severity=warning, '[--severity]', --since=,
  '[--since]', --state=, --state=all, --state=firing, --state=resolved, '[--state]', --tls-ca=, '[--tls-ca]',
  --token-file=, '[--token-file]', -h, '[-h]']
fabricwatch analyze: ['#1', '#1...', --config=, '[--config]', --device-label=, '[--device-label]', --help,
  '[--help]', --json, '[--json]', --label..., --label=, '[--label]', --map..., --map=, '[--map]', --mapping...,
  --mapping=, '[--mapping]', --password-file=, '[--password-file]', --prometheus=, '[--prometheus]', --since=,
  '[--since]', --step=, '[--step]', --tenant=, '[--tenant]', --tls-ca=, '[--tls-ca]', --tls-cert=, '[--tls-cert]',
  --tls-key=, '[--tls-key]', --token-file=, '[--token-file]', --topology..., --topology=, '[--topology]',
  --until=, '[--until]', --username=, '[--username]', --value..., --value=, '[--value]', -h, '[-h]']
fabricwatch check: ['#1', --help, '[--help]', --http=, '[--http]', --json, '[--json]', --timeout=, '[--timeout]',
  --tls-ca=, '[--tls-ca]', --token-file=, '[--token-file]', --verified, '[--verified]', -h, '[-h]']
fabricwatch coverage: [--help, '[--help]', --http=, '[--http]', --json, '[--json]', --tls-ca=, '[--tls-ca]',
  --token-file=, '[--token-file]', -h, '[-h]']
fabricwatch demo: [--help, '[--help]', --http=, '[--http]', --insecure, '[--insecure]', -h, '[-h]']
fabricwatch inspect: ['#1', --help, '[--help]', --json, '[--json]', -h, '[-h]']
fabricwatch job: ['#1', --help, '[--help]', --http=, '[--http]', --json, '[--json]', --since=, '[--since]',
  --tls-ca=, '[--tls-ca]', --token-file=, '[--token-file]', --until=, '[--until]', -h, '[-h]']
fabricwatch port: ['#1', '#2', --help, '[--help]', --http=, '[--http]', --json, '[--json]', --since=,
  '[--since]', --tls-ca=, '[--tls-ca]', --token-file=, '[--token-file]', --until=, '[--until]', -h, '[-h]']
fabricwatch repairs: [--help, '[--help]', -h, '[-h]']
fabricwatch repairs fleet: [--help, '[--help]', --http=, '[--http]', --json, '[--json]', --since=, '[--since]',
  --tls-ca=, '[--tls-ca]', --token-file=, '[--token-file]', -h, '[-h]']
fabricwatch repairs list: [--device=, '[--device]', --help, '[--help]', --http=, '[--http]', --json, '[--json]',
  --port=, '[--port]', --since=, '[--since]', --status=, --status=reopened, --status=soaking, --status=verified,
  '[--status]', --tls-ca=, '[--tls-ca]', --token-file=, '[--token-file]', -h, '[-h]']
fabricwatch repairs module: ['#1', --help, '[--help]', --http=, '[--http]', --json, '[--json]', --tls-ca=,
  '[--tls-ca]', --token-file=, '[--token-file]', -h, '[-h]']
fabricwatch repairs record: ['#1', '#2', '#3', '#3=cleaned', '#3=other', '#3=replaced_cable', '#3=replaced_module',
  '#3=reseated', --by=, '[--by]', --help, '[--help]', --http=, '[--http]', --json, '[--json]', --note=,
  '[--note]', --ticket=, '[--ticket]', --tls-ca=, '[--tls-ca]', --token-file=, '[--token-file]', -h, '[-h]']
fabricwatch repairs withdraw: ['#1', --help, '[--help]', --http=, '[--http]', --json, '[--json]', --tls-ca=,
  '[--tls-ca]', --token-file=, '[--token-file]', -h, '[-h]']
fabricwatch report: [--csv, '[--csv]', --help, '[--help]', --html, '[--html]', --http=, '[--http]', --json,
  '[--json]', --max-ber=, '[--max-ber]', --max-effective-ber=, '[--max-effective-ber]', --max-flaps=,
  '[--max-flaps]', --max-symbol-ber=, '[--max-symbol-ber]', --min-load=, '[--min-load]', --min-watched=,
  '[--min-watched]', --preset=, --preset=nvidia, '[--preset]', --since=, '[--since]', --strict, '[--strict]',
  --title=, '[--title]', --tls-ca=, '[--tls-ca]', --token-file=, '[--token-file]', --until=, '[--until]',
  --verdict=, --verdict=fail, --verdict=pass, --verdict=unknown, '[--verdict]', --worklist, '[--worklist]',
  -h, '[-h]']
fabricwatch serve: [--check, '[--check]', --config=, '[--config]', --data-dir=, '[--data-dir]', --grpc=,
  '[--grpc]', --help, '[--help]', --http=, '[--http]', --insecure, '[--insecure]', --prometheus..., --prometheus=,
  '[--prometheus]', --topology..., --topology=, '[--topology]', --ufm..., --ufm=, '[--ufm]', -h, '[-h]']
fabricwatch sim: [--collector..., --collector=, '[--collector]', --duration=, '[--duration]', --fabric=,
  '[--fabric]', --gnmi=, '[--gnmi]', --help, '[--help]', --interval=, '[--interval]', --list-faults, '[--list-faults]',
  --record=, '[--record]', --scenario=, '[--scenario]', --seed=, '[--seed]', --tls-ca=, '[--tls-ca]',
  --tls-cert=, '[--tls-cert]', --tls-key=, '[--tls-key]', --workload=, '[--workload]', --write-topology=,
  '[--write-topology]', -h, '[-h]']
fabricwatch sweep: [--ca-port=, '[--ca-port]', --ca=, '[--ca]', --collector..., --collector=, --fabric=,
  '[--fabric]', --help, '[--help]', --interval=, '[--interval]', --node-name-map=, '[--node-name-map]',
  --timeout=, '[--timeout]', --tls-ca=, '[--tls-ca]', --tls-cert=, '[--tls-cert]', --tls-key=, '[--tls-key]',
  -h, '[-h]']
fabricwatch topology: [--help, '[--help]', -h, '[-h]']
fabricwatch topology plan: [--design=, --design=fat-tree, --design=rail, --gpus=, --help, '[--help]',
  --json, '[--json]', --radix=, '[--radix]', --spines=, '[--spines]', --uplinks=, '[--uplinks]', -h, '[-h]']
fabricwatch topology show: ['#1', '#1...', --help, '[--help]', --json, '[--json]', -h, '[-h]']
