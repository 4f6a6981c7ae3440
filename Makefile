# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
#
#   make                    the module and user space
#   make module [KDIR=DIR]  build/module/RELEASE/rdma_mrc.ko; W=1, C=2 and V=1 reach Kbuild
#   make userspace          build/userspace/{lib,bin}
#   make product            only what is installed: the module, and build/product/{lib,bin}
#   make install            install-module and install-userspace; takes PREFIX and DESTDIR
#   make uninstall
#   make clean

BUILD ?= build
JOBS ?= $(shell nproc)
PREFIX ?= /usr/local

# The running kernel if it is new enough and has headers, else the newest that is and has.
DEFAULT_RELEASE := $(shell \
	releases=$$(printf '%s\n' 6.12 $(patsubst /lib/modules/%/build/Makefile,%, \
		$(wildcard /lib/modules/*/build/Makefile)) | sort -V | sed '0,/^6\.12$$/d'); \
	echo "$$releases" | grep -xF "$$(uname -r)" || echo "$$releases" | tail -n 1)
HOST_KDIR := $(if $(DEFAULT_RELEASE),/lib/modules/$(DEFAULT_RELEASE)/build)
# tools/dev unpacks this kernel for guests, so nothing is installed for it.
GUEST_KERNEL := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/soft-mrc/guest-kernel
CACHED_KDIR := $(wildcard $(GUEST_KERNEL)/lib/modules/*/build)

ifneq ($(filter product install install-module,$(MAKECMDGOALS)),)
KDIR ?= $(HOST_KDIR)
NO_HEADERS = install those of the kernel that is to load the module
else
# A guest needs the image too. A container may lack it, and some systems let only root read it.
ifneq ($(filter guest-%,$(MAKECMDGOALS)),)
HOST_KDIR := $(shell test -r '/boot/vmlinuz-$(DEFAULT_RELEASE)' && echo '$(HOST_KDIR)')
endif
KDIR ?= $(or $(HOST_KDIR),$(CACHED_KDIR))
NO_HEADERS = run tools/dev setup
endif
KERNEL_RELEASE = $(shell cut -sd'"' -f2 '$(KDIR)/include/generated/utsrelease.h' 2>/dev/null)

MODULE_DIR = $(BUILD)/module/$(KERNEL_RELEASE)
USERSPACE_DIR = $(BUILD)/userspace
PRODUCT_DIR = $(BUILD)/product
PRODUCT_OPTIONS = -DBUILD_TESTING=OFF '-DCMAKE_INSTALL_PREFIX=$(PREFIX)' $(CMAKE_OPTIONS)
INSTALLED_MODULE = /lib/modules/$(KERNEL_RELEASE)/updates/rdma_mrc.ko
MANIFEST = DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' packaging/manifest
SPACE_IN_PATH = Kbuild cannot build in a path with a space; move the checkout
SUBMAKE_JOBS = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

# $(call configure,DIRECTORY,OPTIONS)
# CMake's cache would keep options that are no longer given, and the release of libibverbs that it
# first found, so a change in either starts from an empty one.
configure = wanted="$(2) $$(pkg-config --modversion libibverbs)"; \
	if [ "$$(cat '$(1)/options' 2>/dev/null)" != "$$wanted" ]; then \
		rm -f '$(1)/options' '$(1)/CMakeCache.txt' && \
		cmake -S . -B '$(1)' -G 'Unix Makefiles' -DCMAKE_BUILD_TYPE=RelWithDebInfo $(2) && \
		echo "$$wanted" >'$(1)/options'; \
	fi

MAKEFLAGS += --no-print-directory

.PHONY: all module userspace clean kernel-release check-kdir module-locked userspace-locked
.PHONY: product product-userspace install install-module install-userspace uninstall
.PHONY: guest-release guest-kdir

all: module userspace

check-kdir:
	$(if $(KDIR),,$(error No headers of Linux 6.12 or later; $(NO_HEADERS), or set KDIR))
	$(if $(KERNEL_RELEASE),,$(error $(KDIR) holds neither kernel headers nor a built kernel))

kernel-release guest-release: check-kdir
	@echo '$(KERNEL_RELEASE)'

guest-kdir: check-kdir
	@echo '$(KDIR)'

# Locked, because every tools/vm builds and several may start at once.
module: check-kdir
	$(if $(word 2,$(shell readlink -m '$(BUILD)')),$(error $(SPACE_IN_PATH)))
	@mkdir -p '$(BUILD)/module'
	@flock '$(MODULE_DIR).lock' $(MAKE) module-locked

userspace:
	@mkdir -p '$(BUILD)'
	@flock '$(USERSPACE_DIR).lock' $(MAKE) userspace-locked

# Kbuild 6.12 puts objects beside their sources, so it is given a tree of links to them.
# Two kernel trees can share a release name, and Kbuild would not notice the change.
module-locked:
	@[ '$(MODULE_DIR)/kernel' -ef '$(KDIR)' ] || rm -rf '$(MODULE_DIR)'
	@mkdir -p '$(MODULE_DIR)'
	@find '$(MODULE_DIR)' -type l -delete
	@ln -s "$$(readlink -f '$(KDIR)')" '$(MODULE_DIR)/kernel'
	@cp -rs $(foreach name,Kbuild compat drivers include,'$(CURDIR)/$(name)') '$(MODULE_DIR)'
	@$(MAKE) $(SUBMAKE_JOBS) -C '$(KDIR)' M="$$(readlink -f '$(MODULE_DIR)')" modules

userspace-locked:
	@$(call configure,$(USERSPACE_DIR))
	@$(MAKE) $(SUBMAKE_JOBS) -C '$(USERSPACE_DIR)' $(USERSPACE_TARGET)

product: module product-userspace

product-userspace:
	@$(call configure,$(PRODUCT_DIR),$(PRODUCT_OPTIONS))
	@$(MAKE) $(SUBMAKE_JOBS) -C '$(PRODUCT_DIR)' $(USERSPACE_TARGET)

# Nothing is installed until all of it has been built.
install: product
	@$(MAKE) install-module
	@$(MAKE) install-userspace

install-module: module
	install -D -m 644 '$(MODULE_DIR)/rdma_mrc.ko' '$(DESTDIR)$(INSTALLED_MODULE)'
	@echo '$(INSTALLED_MODULE)' | $(MANIFEST) add
	@[ '$(KERNEL_RELEASE)' = "$$(uname -r)" ] || \
		echo "The module is for Linux $(KERNEL_RELEASE), and $$(uname -r) is running."

# An earlier installation by root has left a list that others may remove, but not write.
install-userspace: product-userspace
	@rm -f '$(PRODUCT_DIR)/install_manifest.txt'
	DESTDIR='$(DESTDIR)' cmake --install '$(PRODUCT_DIR)'
	@$(MANIFEST) add <'$(PRODUCT_DIR)/install_manifest.txt'

uninstall:
	@$(MANIFEST) remove

clean:
	rm -rf '$(BUILD)'
