# SPDX-License-Identifier: BSD-2-Clause
# Two planes of two leaves and two spines, slow enough for an emulated guest to fill.
duration: 6s
warmup: 1s
sample: 200ms
fabric:
  planes: 2
  leaves: 2
  hosts_per_leaf: 2
  spines: 2
  routing: source
  link: {rate: 10Mbps, delay: 500us, queue: 20, overflow: trim, ecn_min: 4, ecn_max: 20}
workload: {pattern: permutation, offset: 2, size: endless, message: 64KiB}
transport: {congestion: measured, timer_floor: 500us, timeout: 16}
