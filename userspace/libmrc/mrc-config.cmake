# SPDX-License-Identifier: BSD-2-Clause
# find_package(mrc) gives the target mrc::mrc.

include(CMakeFindDependencyMacro)
find_dependency(PkgConfig)
pkg_check_modules(IBVERBS REQUIRED QUIET IMPORTED_TARGET libibverbs)
include(${CMAKE_CURRENT_LIST_DIR}/mrc-targets.cmake)
