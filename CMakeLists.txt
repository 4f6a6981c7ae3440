# SPDX-License-Identifier: BSD-2-Clause
#
# User space and its tests. Kbuild builds the module.

cmake_minimum_required(VERSION 3.20)
project(soft-mrc LANGUAGES C CXX)

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The system's structures are large, and a designated initializer zeroes what it leaves out.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

option(BUILD_TESTING "Also build the tests, examples, benchmarks and simulator" ON)

include(GNUInstallDirs)
add_subdirectory(userspace)
add_subdirectory(packaging)
if(NOT BUILD_TESTING)
    return()
endif()

enable_testing()

foreach(directory examples tools/lib/fabric tests/unit tests/fuzz tests/mrcctl
        tests/selftests tests/libmrc tests/conformance tools/bench tools/sim)
    if(EXISTS ${PROJECT_SOURCE_DIR}/${directory}/CMakeLists.txt)
        add_subdirectory(${directory})
    endif()
endforeach()

# What a user of tools/vm needs, which is a small part of the time that the whole takes.
add_custom_target(without-tests)
add_dependencies(without-tests mrc_provider mrc mrcctl mrc-write-check examples)
if(TARGET trim_bpf)
    add_dependencies(without-tests trim_bpf)
endif()
