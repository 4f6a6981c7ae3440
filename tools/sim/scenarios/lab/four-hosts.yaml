# SPDX-License-Identifier: BSD-2-Clause
# Two planes of two leaves and two spines, slow enough for an emulated guest to fill.
duration: 10s
warmup: 2s
sample: 500ms
fabric:
  planes: 2
  leaves: 2
  hosts_per_leaf: 2
  spines: 2
  routing: source
  link: {rate: 4Mbps, delay: 500us, queue: 20, overflow: trim, ecn_min: 4, ecn_max: 20}
workload: {pattern: permutation, offset: 2, size: endless, message: 64KiB}
transport: {congestion: measured, timer_floor: 500us, timeout: 18}
