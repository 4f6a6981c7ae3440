# SPDX-License-Identifier: BSD-2-Clause
# 64 hosts with full bisection bandwidth. Each sends to the next leaf.
extends: ../common/100g.yaml
fabric: {leaves: 4, hosts_per_leaf: 16, spines: 16}
workload: {pattern: permutation, offset: 16, size: 2MB}
