# SPDX-License-Identifier: BSD-2-Clause
extends: four-hosts.yaml
duration: 20s
warmup: 5s
sample: 2s
fabric: {leaves: 4, hosts_per_leaf: 4, spines: 4, link: {rate: 1Mbps}}
workload: {offset: 4}
transport: {timeout: 20}
