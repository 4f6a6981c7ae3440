# SPDX-License-Identifier: BSD-2-Clause
# 128 hosts, whose flows arrive at random and fill 60 % of their links.
workload: {pattern: poisson, file: mixed-sizes.cdf, load: 60%, arrivals: 20000}
