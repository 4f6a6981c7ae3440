# SPDX-License-Identifier: BSD-2-Clause
# Section 5.2.8: seven hosts send to host 0. The last flow, the victim, shares only their uplinks.
duration: 2ms
warmup: 200us
fabric:
  leaves: 4
  hosts_per_leaf: 4
  spines: 4
  link: {rate: 400Gbps, queue: 100, ecn_min: 20, ecn_max: 80}
workload:
  pattern: listed
  size: endless
  flows:
    - {from: 4, to: 0}
    - {from: 5, to: 0}
    - {from: 6, to: 0}
    - {from: 8, to: 0}
    - {from: 9, to: 0}
    - {from: 10, to: 0}
    - {from: 11, to: 0}
    - {from: 7, to: 1}
