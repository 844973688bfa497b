# Five links go bad for five reasons. The seed chooses the places.
version: 1
fabric: rail-512
faults:
  - {fault: slow_decay, at_s: 300, severity: 1}
  - {fault: damaged_fiber, at_s: 360}
  - {fault: burst_errors, at_s: 420}
  - {fault: bad_lane, at_s: 480}
  - {fault: brief_flaps, at_s: 540}
