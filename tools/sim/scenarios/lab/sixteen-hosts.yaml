# SPDX-License-Identifier: BSD-2-Clause
extends: four-hosts.yaml
fabric: {leaves: 4, hosts_per_leaf: 4, spines: 4, link: {rate: 3Mbps}}
workload: {offset: 4}
