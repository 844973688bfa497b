version: 1
fabric: small
workload: moe
routing: spray
expert_gpus: 16
seed: 7
interval_s: 5
duration_s: 120
priority: 4
nuisances: false
without: [histogram]
faults:
  - {fault: stuck_nic, device: gpu007, port: mlx5_2, at_s: 30, for_s: 600, severity: 1}
