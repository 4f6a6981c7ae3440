# SPDX-License-Identifier: BSD-2-Clause
workload: {pattern: matrix, file: relay.cm}
