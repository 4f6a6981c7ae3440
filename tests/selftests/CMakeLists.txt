# SPDX-License-Identifier: BSD-2-Clause
#
# The compiled selftests. They need a guest, so `run` starts them and CTest does not.

find_package(GTest REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(LIBNL REQUIRED IMPORTED_TARGET libnl-3.0)
pkg_check_modules(RDMACM REQUIRED IMPORTED_TARGET librdmacm)

# Their time goes on compiling, not on running, and most of that on headers. So each program is one
# translation unit, and its files share their anonymous namespace.
add_compile_options(-O0 -g1)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

add_library(selftest_support STATIC
    support/capture.cpp
    support/connection.cpp
    support/counters.cpp
    support/datagram_qp.cpp
    support/events.cpp
    support/fabric.cpp
    support/main.cpp
    support/memory.cpp
    support/process.cpp
    support/seeds.cpp
    support/trace.cpp
    support/traffic.cpp
    support/wait.cpp)
# A program that has its own main() must be able to leave this one out.
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(selftest_support PUBLIC .)
target_link_libraries(selftest_support PUBLIC mrc_verbs GTest::gtest PRIVATE PkgConfig::LIBNL)

foreach(program verbs rc datagrams rdma_cm network lifecycle control paths scale fuzz endurance
        allocation)
    file(GLOB sources CONFIGURE_DEPENDS ${program}/*.cpp)
    add_executable(mrc-selftest-${program} ${sources})
    target_link_libraries(mrc-selftest-${program} PRIVATE selftest_support mrc_core mrc_control)
endforeach()
target_link_libraries(mrc-selftest-rdma_cm PRIVATE PkgConfig::RDMACM)
target_link_libraries(mrc-selftest-fuzz PRIVATE mrc_engine ZLIB::ZLIB)
target_link_libraries(mrc-selftest-scale PRIVATE mrc_crowd)
