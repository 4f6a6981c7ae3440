# SPDX-License-Identifier: BSD-2-Clause
# Two hashed paths of 25 Mb/s. One dies silently at 2 s; the rate is taken from 3 s on.
extends: ../guest/spray4.yaml
warmup: 3s
fabric: {spines: 2}
links:
  - {tier: spine, direction: up, rate: 25Mbps, delay: 1ms, queue: 158}
  - {spine: 1, direction: up, at: 2s, dead: true}
