# SPDX-License-Identifier: BSD-2-Clause
# A stream in each direction, so that replies queue behind data.
extends: ../guest/spray4.yaml
duration: 40s
workload: {queue_depth: 32, flows: [{from: 0, to: 1}, {from: 1, to: 0, start: 10ms}]}
