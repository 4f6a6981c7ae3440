# SPDX-License-Identifier: BSD-2-Clause
#
# tools/add-to-kernel makes this directory a kselftest target, with our sources in soft-mrc/.

TEST_PROGS := mrc.sh
# The parts of a built checkout that the selftests use.
TEST_GEN_FILES := runtime
EXTRA_CLEAN = $(OUTPUT)/build

include ../../../lib.mk

SCRIPTS := Documentation/counters.md tests/selftests tools/fabric tools/lib

.PHONY: $(OUTPUT)/runtime
$(OUTPUT)/runtime:
	cmake -S soft-mrc -B $(OUTPUT)/build -G 'Unix Makefiles' -DCMAKE_BUILD_TYPE=RelWithDebInfo
	$(MAKE) -C $(OUTPUT)/build
	rm -rf $@
	mkdir -p $@/build/userspace
	cd soft-mrc && cp -R --parents $(SCRIPTS) $(abspath $@)
	cp -R $(OUTPUT)/build/bin $(OUTPUT)/build/lib $@/build/userspace
	rm -f $@/build/userspace/lib/*.a
