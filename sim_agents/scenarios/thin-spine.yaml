# Nothing is broken: all-to-all traffic crosses rails, and the 8:1 spine cannot carry it.
version: 1
fabric: rail-512-8to1
workload: moe
routing: spray
