# SPDX-License-Identifier: BSD-2-Clause
# htsim's own "1024 node incast": 1,023 senders of 100 kB on a three-tier fat tree. Its stored results are 8,902 us
# with receiver credits and 10,556 us with NSCC. Its queue sizes are its defaults, not checked against these.
fabric: {pods: 16, leaves: 8, hosts_per_leaf: 8, spines: 8, cores: 8}
workload: {pattern: incast, senders: 1023, size: 100kB}
transport: {congestion: default, timeout: 16}
