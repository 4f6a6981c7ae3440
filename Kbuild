# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Copyright The Soft-MRC authors
#
# Out of tree, this file stands in for the kernel's own configuration and include path.

export CONFIG_RDMA_MRC := m

subdir-ccflags-y += -I$(src)/include -I$(src)/include/uapi

obj-m += drivers/infiniband/sw/mrc/

# `make clean` reads no configuration.
ifdef CONFIG_MODULES

ifeq ($(shell test $(VERSION)$(shell printf %03d $(PATCHLEVEL)) -lt 6012 && echo old),old)
$(error rdma_mrc needs Linux 6.12 or later, and this is $(KERNELRELEASE))
endif

# All that the Kconfig entry asks for.
mrc-needs := $(shell sed -n 's/^\s*\(depends on\|select\) //p' $(src)/drivers/infiniband/sw/mrc/Kconfig)
mrc-needs := $(addprefix CONFIG_,$(filter-out &&,$(mrc-needs)))
mrc-lacks := $(strip $(foreach option,$(mrc-needs),$(if $($(option)),,$(option))))
ifneq ($(mrc-lacks),)
$(error Linux $(KERNELRELEASE) is built without $(mrc-lacks), which rdma_mrc needs)
endif

# A vendor's RDMA stack has other structures and symbol versions than the kernel's headers.
mrc-foreign-core := $(filter-out kernel/%,$(shell grep -so '^[^:]*/ib_core\.ko[^:]*' $(MODLIB)/modules.dep))
ifneq ($(mrc-foreign-core),)
$(error $(MODLIB)/$(mrc-foreign-core) replaces the kernel's own ib_core and would refuse rdma_mrc; \
	remove the RDMA stack that installed it, or use another kernel)
endif

endif
