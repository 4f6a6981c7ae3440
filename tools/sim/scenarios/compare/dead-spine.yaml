# SPDX-License-Identifier: BSD-2-Clause
# A spine dies silently. Routing takes a millisecond to go around it.
extends: permutation.yaml
links:
  - {spine: 0, at: 50us, dead: true}
  - {spine: 0, at: 1050us, withdrawn: true}
