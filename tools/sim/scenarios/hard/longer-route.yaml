# SPDX-License-Identifier: BSD-2-Clause
# Every path grows from 1 ms to 20 ms at 2 s, with the same capacity. The rate is taken from 4 s on.
extends: ../guest/spray4.yaml
warmup: 4s
workload: {queue_depth: 64}
links:
  - {tier: spine, direction: up, at: 2s, delay: 20ms}
