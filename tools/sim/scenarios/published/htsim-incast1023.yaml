# SPDX-License-Identifier: BSD-2-Clause
# htsim's "1024 node incast".
extends: htsim-incast127.yaml
fabric: {pods: 16, leaves: 8, hosts_per_leaf: 8, spines: 8, cores: 8}
workload: {senders: 1023, size: 100kB}
