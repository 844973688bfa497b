# Three sources of pauses that need three different remedies, one after the other.
version: 1
fabric: fat-tree-512
workload: allgather
faults:
  - {fault: incast, at_s: 300, for_s: 600}
  - {fault: slow_nic, at_s: 1200, for_s: 300}
  - {fault: deadlock, at_s: 1800, for_s: 300}
