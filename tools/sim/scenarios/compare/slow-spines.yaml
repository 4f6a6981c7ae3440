# SPDX-License-Identifier: BSD-2-Clause
extends: permutation.yaml
links:
  - {spine: [0, 1], rate: 25Gbps}
