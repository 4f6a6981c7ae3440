# SPDX-License-Identifier: BSD-2-Clause
# The same hosts with one port of 400 Gb/s each, PFC and DCQCN.
duration: 600us
warmup: 200us
fabric:
  leaves: 4
  hosts_per_leaf: 16
  spines: 16
  framing: 38
  shared_buffer: 32MB
  link: {rate: 400Gbps, overflow: pause, ecn_min: 96, ecn_max: 384, ecn_pmax: 20%}
workload: {pattern: permutation, offset: 16, size: endless}
transport: {protocol: roce, dcqcn: {clamp_target: false}}
