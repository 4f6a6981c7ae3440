# SPDX-License-Identifier: BSD-2-Clause
# Sixteen hashed paths of 5 Mb/s, each losing 5 % each way.
extends: ../guest/spray4.yaml
fabric: {spines: 16}
links:
  - {tier: spine, direction: up, rate: 5Mbps, delay: 1ms, queue: 158, loss: 5%}
