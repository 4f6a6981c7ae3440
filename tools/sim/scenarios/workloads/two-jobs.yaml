# SPDX-License-Identifier: BSD-2-Clause
# MRC on the even hosts and RoCE on the odd ones, through the same spines.
fabric: {spines: 8}
workload: {host_stride: 2}
jobs:
  - name: training
    workload: {pattern: permutation, size: 4MB}
  - name: storage
    workload: {pattern: poisson, file: mixed-sizes.cdf, load: 30%, arrivals: 4000, first_host: 1}
    transport: {protocol: roce}
