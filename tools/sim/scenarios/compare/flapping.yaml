# SPDX-License-Identifier: BSD-2-Clause
# The period is no multiple of the timeout, or resends would keep meeting the dead time.
extends: permutation.yaml
duration: 1s
links:
  - {spine: 0, at: 20us, for: 40us, every: 130us, dead: true}
