# SPDX-License-Identifier: BSD-2-Clause
extends: permutation.yaml
workload: {pattern: incast, senders: 48, size: 500kB}
