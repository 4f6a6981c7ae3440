# SPDX-License-Identifier: BSD-2-Clause
workload: {pattern: goal, file: ping-pong.goal, host_stride: 16}
