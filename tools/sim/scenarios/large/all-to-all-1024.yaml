# SPDX-License-Identifier: BSD-2-Clause
# 1,047,552 flows.
extends: ../scale-1024.yaml
workload: {pattern: all-to-all, size: 64KiB, parallel: 16}
