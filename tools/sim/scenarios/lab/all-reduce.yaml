# SPDX-License-Identifier: BSD-2-Clause
extends: four-hosts.yaml
duration: 60s
warmup: 0
fabric: {routing: ecmp}
workload: {pattern: ring-all-reduce, offset: 1, size: 4MB}
