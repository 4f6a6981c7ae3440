# SPDX-License-Identifier: BSD-2-Clause
# 32 servers of eight hosts. Each rail reduces round a ring of its own, and crosses a spine twice.
fabric: {rails: 8, leaves: 16, hosts_per_leaf: 16, spines: 4}
workload: {pattern: ring-all-reduce, offset: 8, size: 4MiB}
