# SPDX-License-Identifier: BSD-2-Clause
extends: four-hosts.yaml
duration: 10s
links:
  - {plane: 1, leaf: 0, spine: 1, at: 3s, for: 4s, dead: true}
