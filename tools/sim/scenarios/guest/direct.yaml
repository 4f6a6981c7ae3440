# SPDX-License-Identifier: BSD-2-Clause
extends: ../common/guest.yaml
fabric: {leaves: 1, hosts_per_leaf: 2}
workload:
  pattern: listed
  flows: [{from: 0, to: 1}]
