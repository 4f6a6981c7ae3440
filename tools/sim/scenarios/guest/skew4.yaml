# SPDX-License-Identifier: BSD-2-Clause
extends: spray4.yaml
links:
  # With those on the wire, each path holds 160 packets.
  - {spine: 1, direction: up, delay: 2ms, queue: 157}
  - {spine: 2, direction: up, delay: 4ms, queue: 156}
  - {spine: 3, direction: up, delay: 8ms, queue: 153}
