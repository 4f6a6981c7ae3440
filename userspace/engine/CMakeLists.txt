# SPDX-License-Identifier: BSD-2-Clause
#
# The driver's protocol engine, compiled unchanged for user space.

set(driver ${PROJECT_SOURCE_DIR}/drivers/infiniband/sw/mrc)

file(GLOB sources CONFIGURE_DEPENDS ${driver}/proto/*.c)
add_library(mrc_engine STATIC ${sources} ${driver}/net/frame.c)
target_include_directories(mrc_engine PUBLIC ${driver} .)
# As in the kernel, private state lies in storage of another type.
target_compile_options(mrc_engine PRIVATE -O2 -fno-semantic-interposition -fno-strict-aliasing)
