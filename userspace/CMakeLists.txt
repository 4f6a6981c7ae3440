# SPDX-License-Identifier: BSD-2-Clause

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
pkg_check_modules(IBVERBS REQUIRED IMPORTED_TARGET GLOBAL libibverbs)

add_subdirectory(control)
add_subdirectory(core)
add_subdirectory(libmrc)
add_subdirectory(mrcctl)
add_subdirectory(provider)
add_subdirectory(verbs)
add_subdirectory(write-check)
add_subdirectory(yaml)
if(BUILD_TESTING)
    add_subdirectory(engine)
endif()
