# SPDX-License-Identifier: BSD-2-Clause
# What the scenarios in guest/ share: unshaped links, the driver's defaults, and the load of
# ib_write_bw -s 65536 -t 16. The named fabrics of tools/fabric come from them.
duration: 12s
warmup: 2s
sample: 100ms
fabric:
  link: {rate: 10Gbps, delay: 10us, queue: 1000, overflow: drop, ecn: false, priority: false}
workload: {size: endless, message: 64KiB, queue_depth: 16}
transport: {congestion: default, timer_floor: 500us, timeout: 16}
