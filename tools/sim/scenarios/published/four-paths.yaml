# SPDX-License-Identifier: BSD-2-Clause
# Two leaves with four paths between them, as on the testbeds of several papers.
extends: ../common/100g.yaml
fabric:
  leaves: 2
  hosts_per_leaf: 8
  spines: 4
  link: {queue: 145, overflow: drop}
workload: {pattern: permutation, offset: 8, size: 2MB}
