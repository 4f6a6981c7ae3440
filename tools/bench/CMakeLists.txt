# SPDX-License-Identifier: BSD-2-Clause

find_package(benchmark REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)

add_executable(mrc-bench-engine engine.cpp)
target_link_libraries(mrc-bench-engine PRIVATE mrc_engine benchmark::benchmark)
target_compile_options(mrc-bench-engine PRIVATE -O2)
# For its checks that all is delivered, and not for the time.
add_test(NAME engine_benchmark_delivers_all COMMAND mrc-bench-engine --benchmark_min_time=0.01)

add_library(mrc_crowd STATIC scale/crowd.cpp scale/kernel.cpp)
target_include_directories(mrc_crowd PUBLIC .)
target_link_libraries(mrc_crowd PUBLIC mrc_verbs)

add_executable(mrc-bench-scale scale/main.cpp scale/measure.cpp scale/report.cpp)
target_link_libraries(mrc-bench-scale PRIVATE mrc_crowd fmt::fmt)
# The time that they measure is the kernel's, and optimising them doubles their build.
target_compile_options(mrc_crowd PRIVATE -O0 -g1)
target_compile_options(mrc-bench-scale PRIVATE -O0 -g1)

add_executable(mrc-bench-fairness fairness/main.cpp fairness/phase.cpp)
target_link_libraries(mrc-bench-fairness PRIVATE mrc_crowd fmt::fmt)

add_executable(mrc-bench-stream stream.cpp)
target_link_libraries(mrc-bench-stream PRIVATE mrc_verbs CLI11::CLI11 fmt::fmt)
target_compile_options(mrc-bench-stream PRIVATE -O0 -g1)
