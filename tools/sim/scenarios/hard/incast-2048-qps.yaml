# SPDX-License-Identifier: BSD-2-Clause
# 64 senders with 32 QPs each into one trimming link, with no CC profile and a timeout of 66 us.
duration: 15ms
warmup: 5ms
workload: {pattern: incast, senders: 64, size: endless}
transport: {qps: 32, congestion: default, timeout: 6}
