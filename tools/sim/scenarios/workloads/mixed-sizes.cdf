# SPDX-License-Identifier: BSD-2-Clause
# Made up, not measured: most flows are a packet or two, and most bytes are in the few large ones.
size percent
64 0
1000 40
4096 70
16384 90
131072 98
1048576 99.9
4194304 100
