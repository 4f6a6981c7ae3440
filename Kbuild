# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Copyright The Soft-MRC authors
#
# Out of tree, this file stands in for the kernel's own configuration and include path, and joins
# compat/ to the driver.

CONFIG_RDMA_MRC := m
mrc-driver := drivers/infiniband/sw/mrc

include $(src)/$(mrc-driver)/Makefile

mrc-objects := $(addprefix $(mrc-driver)/,$(rdma_mrc-y))
rdma_mrc-y := $(mrc-objects) compat/crc.o compat/module.o

ccflags-y += -I$(src)/$(mrc-driver) -I$(src)/include -I$(src)/include/uapi
mrc-compat := -I$(obj)/compat -include $(src)/compat/compat.h
$(foreach object,$(mrc-objects),$(eval CFLAGS_$(object) += $(mrc-compat)))

# probed.h tells compat.h which parts of probes.c compile. The file is then compiled with none of
# them, so that a fault in what they share is not taken for the lack of everything.
quiet_cmd_probe = PROBE   $@
      cmd_probe = for name in $$(sed -n 's/^.ifdef PROBE_//p' $<); do \
			if $(CC) $(c_flags) -DPROBE_$$name -fsyntax-only $< 2>/dev/null; then \
				echo "$(pound)define MRC_HAVE_$$name"; \
			fi; \
		  done >$@; \
		  $(CC) $(c_flags) -fsyntax-only $<

targets += compat/probed.h

$(obj)/compat/probed.h: $(src)/compat/probes.c FORCE
	$(call if_changed_dep,probe)

$(addprefix $(obj)/,$(mrc-objects)): $(obj)/compat/probed.h

# `make clean` reads no configuration.
ifdef CONFIG_MODULES

ifeq ($(shell test $(VERSION)$(shell printf %03d $(PATCHLEVEL)) -lt 6012 && echo old),old)
$(error rdma_mrc needs Linux 6.12 or later, and this is $(KERNELRELEASE))
endif

# All that the Kconfig entry asks for.
mrc-needs := $(shell sed -n 's/^\s*\(depends on\|select\) //p' $(src)/$(mrc-driver)/Kconfig)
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
