# SPDX-License-Identifier: BSD-2-Clause
extends: four-hosts.yaml
links:
  - {plane: 1, leaf: 0, spine: 1, at: 4s, for: 4s, dead: true}
