# A stuck NIC stalls an all-to-all job, while a dirty connector elsewhere has nothing to do with it.
version: 1
fabric: rail-512
workload: moe
faults:
  - {fault: dirty_connector, device: leaf03, port: swp40, at_s: 30}
  - {fault: stuck_nic, device: gpu017, port: mlx5_5, at_s: 60, for_s: 300}
