# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Copyright The Soft-MRC authors
#
# Out of tree, this file stands in for the kernel's own configuration and include path.

export CONFIG_RDMA_MRC := m

subdir-ccflags-y += -I$(src)/include -I$(src)/include/uapi

obj-m += drivers/infiniband/sw/mrc/
