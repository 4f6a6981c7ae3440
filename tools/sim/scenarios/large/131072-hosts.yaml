# SPDX-License-Identifier: BSD-2-Clause
# The largest fabric of two tiers that switches of 512 ports can make: eight planes of 100 Gb/s.
fabric: {planes: 8, leaves: 512, hosts_per_leaf: 256, spines: 256}
workload: {pattern: permutation, size: 1MB}
