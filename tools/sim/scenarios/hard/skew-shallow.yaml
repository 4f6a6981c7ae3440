# SPDX-License-Identifier: BSD-2-Clause
# Four paths of 25 Mb/s with one-way delays of 1, 5, 10 and 20 ms, and room for 8 packets.
extends: ../guest/spray4.yaml
links:
  - {tier: spine, direction: up, rate: 25Mbps, delay: 1ms, queue: 8}
  - {spine: 1, direction: up, delay: 5ms}
  - {spine: 2, direction: up, delay: 10ms}
  - {spine: 3, direction: up, delay: 20ms}
