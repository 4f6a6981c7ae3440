# SPDX-License-Identifier: BSD-2-Clause
# The tests in guest/ are a program of tests/selftests/run. Those in host/ are for pytest.

add_library(libmrc_node STATIC node.cpp)
target_include_directories(libmrc_node PUBLIC .)
target_link_libraries(libmrc_node PUBLIC mrc::mrc mrc_verbs)

add_executable(mrc-compare-rates compare_rates.cpp)
target_link_libraries(mrc-compare-rates PRIVATE libmrc_node)

# Cases run in this order. Those that spoil the fabric come last, as building it again is slow.
add_executable(mrc-selftest-libmrc
    guest/pair.cpp guest/objects.cpp guest/qps.cpp guest/controller.cpp guest/examples.cpp
    guest/refusals.cpp guest/planes.cpp)
target_link_libraries(mrc-selftest-libmrc PRIVATE libmrc_node mrc_control selftest_support)
# Their time goes on compiling, not on running.
target_compile_options(mrc-selftest-libmrc PRIVATE -O0 -g1)
set_target_properties(mrc-selftest-libmrc PROPERTIES UNITY_BUILD ON)
