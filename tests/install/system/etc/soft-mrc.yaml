# SPDX-License-Identifier: BSD-2-Clause
version: 1
devices:
  - name: mrc0
    ports: [fabric0]
    settings: {default-ev-profile: 1}
    formats:
      - {id: 1, mode: udp}
    ev-profiles:
      - {id: 1, format: 1, evs: [49152, 49153]}
