fabricwatch: [--help, '[--help]', --version, '[--version]', -h, '[-h]']
fabricwatch agent: [--collector..., --collector=, --device=, '[--device]', --fabric=, '[--fabric]', --help,
  '[--help]', --interval=, '[--interval]', --rack=, '[--rack]', --sysfs=, '[--sysfs]', --tls-ca=, '[--tls-ca]',
  --tls-cert=, '[--tls-cert]', --tls-key=, '[--tls-key]', -h, '[-h]']
fabricwatch alerts: [--device=, '[--device]', --help, '[--help]', --http=, '[--http]', --json, '[--json]',
  --kind=, '[--kind]', --severity=, --severity=critical, --severity=warning, '[--severity]', --since=,
  '[--since]', --state=, --state=all, --state=firing, --state=resolved, '[--state]', --tls-ca=, '[--tls-ca]',
  --token-file=, '[--token-file]', -h, '[-h]']
fabricwatch analyze: ['#1', '#1...', --config=, '[--config]', --help, '[--help]', --json, '[--json]',
  --map..., --map=, '[--map]', --topology..., --topology=, '[--topology]', --value..., --value=, '[--value]',
  -h, '[-h]']
fabricwatch check: ['#1', --help, '[--help]', --http=, '[--http]', --json, '[--json]', --timeout=, '[--timeout]',
  --tls-ca=, '[--tls-ca]', --token-file=, '[--token-file]', -h, '[-h]']
fabricwatch demo: [--help, '[--help]', --http=, '[--http]', --insecure, '[--insecure]', -h, '[-h]']
fabricwatch inspect: ['#1', --help, '[--help]', --json, '[--json]', -h, '[-h]']
fabricwatch report: [--csv, '[--csv]', --help, '[--help]', --http=, '[--http]', --json, '[--json]', --since=,
  '[--since]', --tls-ca=, '[--tls-ca]', --token-file=, '[--token-file]', --verdict=, --verdict=fail, --verdict=pass,
  --verdict=unknown, '[--verdict]', -h, '[-h]']
fabricwatch serve: [--config=, '[--config]', --data-dir=, '[--data-dir]', --grpc=, '[--grpc]', --help,
  '[--help]', --http=, '[--http]', --insecure, '[--insecure]', --topology..., --topology=, '[--topology]',
  -h, '[-h]']
fabricwatch sim: [--collector..., --collector=, '[--collector]', --duration=, '[--duration]', --fabric=,
  '[--fabric]', --gnmi=, '[--gnmi]', --help, '[--help]', --interval=, '[--interval]', --list-faults, '[--list-faults]',
  --record=, '[--record]', --scenario=, '[--scenario]', --seed=, '[--seed]', --tls-ca=, '[--tls-ca]',
  --tls-cert=, '[--tls-cert]', --tls-key=, '[--tls-key]', --workload=, '[--workload]', --write-topology=,
  '[--write-topology]', -h, '[-h]']
fabricwatch topology: [--help, '[--help]', -h, '[-h]']
fabricwatch topology plan: [--design=, --design=fat-tree, --design=rail, --gpus=, --help, '[--help]',
  --json, '[--json]', --radix=, '[--radix]', --spines=, '[--spines]', --uplinks=, '[--uplinks]', -h, '[-h]']
fabricwatch topology show: ['#1', '#1...', --help, '[--help]', --json, '[--json]', -h, '[-h]']
