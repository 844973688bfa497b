# Four faults that are no cable, in a mixed fleet whose logs and storage adapters only look wrong.
version: 1
fabric: rail-512
workload: allgather
retransmissions: true
storage_adapters: true
two_generations: true
virtual_machines: true
faults:
  - {fault: slow_pcie, device: gpu005, port: mlx5_2}
  - {fault: firmware_hang, device: gpu012, port: mlx5_6, at_s: 60}
  - {fault: wrong_dscp, device: gpu021, at_s: 120}
  - {fault: fabric_manager_failed, device: gpu040, at_s: 180}
  - {fault: application_xids, device: gpu002}
  - {fault: kernel_chatter, device: gpu003}
  - {fault: few_pcie_errors, device: gpu004}
