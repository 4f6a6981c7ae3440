# SPDX-License-Identifier: BSD-2-Clause
# One of four paths is dead, and routing never learns of it. The other three have room for all.
extends: ../common/100g.yaml
fabric: {leaves: 4, hosts_per_leaf: 2, spines: 4}
links:
  - {spine: 0, dead: true}
workload: {pattern: permutation, offset: 2, size: 8MB}
