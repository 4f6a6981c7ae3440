# SPDX-License-Identifier: BSD-2-Clause
# More senders than the bottleneck's pipe and queue hold packets: one packet a round trip is already too much.
extends: incast-1023.yaml
duration: 20ms
warmup: 2ms
workload: {senders: 511, size: endless}
