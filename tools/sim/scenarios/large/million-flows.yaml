# SPDX-License-Identifier: BSD-2-Clause
extends: ../workloads/poisson.yaml
workload: {arrivals: 1000000}
