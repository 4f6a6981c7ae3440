# SPDX-License-Identifier: BSD-2-Clause
# Every link of one spine loses 2 % of its packets.
extends: permutation.yaml
links:
  - {spine: 0, loss: 2%}
