# SPDX-License-Identifier: BSD-2-Clause
extends: four-hosts.yaml
duration: 60s
warmup: 0
workload: {pattern: all-to-all, size: 2MB}
