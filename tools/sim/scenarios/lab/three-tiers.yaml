# SPDX-License-Identifier: BSD-2-Clause
extends: four-hosts.yaml
fabric: {planes: 1, pods: 2, cores: 2, routing: ecmp, link: {rate: 3Mbps}}
workload: {offset: 4}
