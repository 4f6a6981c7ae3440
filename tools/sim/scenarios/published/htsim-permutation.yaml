# SPDX-License-Identifier: BSD-2-Clause
# htsim's "Small permutation".
extends: htsim-incast127.yaml
fabric: {pods: 4, leaves: 2, hosts_per_leaf: 2, spines: 2, cores: 2}
workload: {pattern: permutation}
