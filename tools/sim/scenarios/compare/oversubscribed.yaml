# SPDX-License-Identifier: BSD-2-Clause
# Each leaf has a quarter of the uplinks that its hosts could fill.
extends: ../common/100g.yaml
fabric: {leaves: 4, hosts_per_leaf: 16, spines: 4}
workload: {pattern: permutation, offset: 16, size: 1MB}
