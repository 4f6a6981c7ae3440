# SPDX-License-Identifier: BSD-2-Clause
# Section 6.1 of the DCQCN paper: 20 hosts on one switch, which marks from 5 kB to 200 kB.
duration: 140ms
warmup: 120ms
fabric:
  leaves: 1
  hosts_per_leaf: 20
  shared_buffer: 6MB
  pause_alpha: 100%
  link: {rate: 40Gbps, delay: 1us, overflow: pause, ecn_min: 4.5, ecn_max: 181, ecn_pmax: 1%}
workload: {pattern: incast, senders: 19, size: endless}
transport: {protocol: roce, mtu: 1024}
